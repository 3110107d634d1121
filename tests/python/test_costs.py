"""bench/costs.py, on timings made from the cost model's own terms."""

import json
import os
import runpy
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
FXCC = os.environ.get("FXCC", ROOT / "build/fxcc")
Timings = runpy.run_path(str(ROOT / "bench/costs.py"))["Timings"]


def estimated_runs():
    """What `fxcc bench --json` would print if the model were exact."""
    for rows in 64, 3000, 50_000, 900_000:
        graph = f'def forward(x: "f32[{rows}, 256]"):\n    return sum(x, [0])\n'
        for schedule in "auto", "rank=5", "rank=20":
            command = [FXCC, "explain", "-", "--json", "--schedule", schedule]
            run = json.loads(subprocess.check_output(command, input=graph, text=True))
            (kernel,) = run["kernels"]
            kernel["microseconds"] = kernel["parts"][0]["estimate"]["total"]
            yield run | {"graph": str(rows), "schedule": schedule}


class Costs(unittest.TestCase):
    def setUp(self):
        with tempfile.NamedTemporaryFile("w") as file:
            print(*map(json.dumps, estimated_runs()), sep="\n", file=file, flush=True)
            self.timings = Timings(Path(file.name))
        self.ones = np.ones(len(self.timings.names))

    def test_it_combines_terms_as_the_compiler_does(self):
        self.assertLess(np.abs(self.timings.errors(self.ones)).max(), 1e-4)

    def test_a_fit_finds_that_reads_are_slower(self):
        reads = self.timings.names.index("read")
        slower = np.where(np.arange(len(self.ones)) == reads, 1.5, 1)
        self.timings.times *= np.exp(self.timings.errors(slower))
        self.assertAlmostEqual(self.timings.fitted()[reads], 1.5, delta=0.1)
