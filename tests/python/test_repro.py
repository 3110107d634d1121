"""The script that `--emit repro` prints gives each golden case's stored values, and reads back."""

import base64
import contextlib
import io
import json
import os
import runpy
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/golden"))

import tensors  # noqa: E402
from case import SEED, STORED_ELEMENTS, find_cases  # noqa: E402
from compare import differences  # noqa: E402

FXCC = os.environ.get("FXCC", ROOT / "build/fxcc")


def fxcc(*words):
    subprocess.run([FXCC, *map(str, words)], check=True, capture_output=True)


class Scripts(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.script, self.inputs, self.outputs = (
            Path(folder.name, name) for name in ("repro.py", "inputs", "outputs")
        )

    def run_script(self, *words):
        argv = [str(word) for word in (self.script, "--device", "cpu", "--seed", SEED, *words)]
        with mock.patch("sys.argv", argv), contextlib.redirect_stdout(io.StringIO()) as printed:
            runpy.run_path(str(self.script), run_name="__main__")
        return printed.getvalue()

    def check(self, case):
        stored = json.loads(case.values_path.read_text().splitlines()[1])
        dims = [f"--dim={dim}" for dim in case.sizes[0]]
        types = stored["inputs"].items()
        tensors.save(self.inputs, {name: case.make_input(name, *spec) for name, spec in types})
        fxcc(
            "compile", case.path, "--emit=repro", "-o", self.script, "--inputs", self.inputs, *dims
        )
        wanted = {
            name: tensors.Tensor.from_bytes(dtype, shape, base64.b64decode(data))
            for name, (dtype, shape, data) in stored["outputs"].items()
        }
        files = ["--inputs", self.inputs, "-o", self.outputs]
        for run in (
            self.run_script,
            lambda *words: fxcc("run", self.script, "--device=cpu", "--seed", SEED, *words),
        ):
            run(*files)
            found = {n: t.sample(STORED_ELEMENTS) for n, t in tensors.load(self.outputs).items()}
            mode = (case.all("compare") or [None])[0]
            self.assertEqual(list(differences(wanted, found, mode)), [])

    def test_golden_cases(self):
        for case in find_cases([]):
            if "values" in case.expects:
                with self.subTest(case.name):
                    self.check(case)

    def test_a_graph_typed_by_hand(self):
        fxcc("compile", ROOT / "examples/sampler.fx", "--emit=repro", "-o", self.script)
        self.assertIn("out0: torch.int64[4] = [", self.run_script())

    def test_compare_holds_a_backend_against_eager(self):
        self.inputs.write_text('def forward(x: "f32[n, 3]"):\n  add = add(x, 1)\n  return add\n')
        fxcc("compile", self.inputs, "--emit=repro", "-o", self.script)
        self.assertIn("aot_eager agrees with eager", self.run_script("--compare", "aot_eager"))
        wrong = mock.patch("torch.compile", return_value=lambda x: x + 2)
        with wrong, self.assertRaisesRegex(AssertionError, "not close"):
            self.run_script("--compare", "inductor")
