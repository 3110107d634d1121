"""Fits the cost model's weights to timings, or says how far it is from them.

    costs.py time GRAPH... > times.jsonl    on a GPU: each kernel under several schedules
    costs.py fit times.jsonl                rewrites the weights in ir/terms.def
    costs.py judge times.jsonl              prints the errors of the estimates in the file

Fit with the weights that the timed build had, and judge on other graphs after building again.
"""

import argparse
import json
import re
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]
TERMS = ROOT / "ir" / "terms.def"
ROW = re.compile(r"^COST\((\w+), +(\w+), +([\d.e-]+)\) *", re.MULTILINE)
OVERLAPPING = ("MEMORY", "ARITHMETIC", "LATENCY")
# Each gives the ranked kernels another candidate, and forces something on the rows.
RIVALS = {
    2: "unroll=1",
    3: "unroll=2",
    5: "unroll=4",
    8: "outer=1",
    13: "cluster=2",
    30: "vector=2",
}
Array = NDArray[Any]


class Timings:
    """Each sample is a launch of one kernel. Those of one kernel are rivals."""

    def __init__(self, path: Path) -> None:
        rows = ROW.findall(TERMS.read_text())
        self.names, self.kinds = [row[0] for row in rows], np.array([row[1] for row in rows])
        samples = [
            (run, kernel, part["estimate"]["terms"])
            for run in map(json.loads, path.read_text().splitlines())
            for kernel in run.get("kernels", [])
            for part in kernel["parts"]
            if len(kernel["parts"]) == 1 and "estimate" in part
        ]
        keys = [
            f"{run['graph']} {kernel['name']} {kernel['bytes']:.1e}" for run, kernel, _ in samples
        ]
        self.kernels = np.unique(keys, return_inverse=True)[1]
        self.is_chosen = np.array([run["schedule"] == "auto" for run, _, _ in samples])
        self.times = np.array([kernel["microseconds"] for _, kernel, _ in samples])
        self.terms = np.array(
            [[terms.get(name, 0) for name in self.names] for *_, terms in samples]
        )
        best = np.full(len(keys), np.inf)
        np.minimum.at(best, self.kernels, self.times)
        # How much slower a slow schedule is hardly matters.
        self.importance = 1 / (1 + 2 * np.log(self.times / best[self.kernels]))

    def errors(self, factors: Array) -> Array:
        """As logarithms. This combines the terms as passes/schedule/cost.c does."""
        terms = self.terms * factors
        longest = sum(terms[:, self.kinds == kind].sum(1) ** 4 for kind in OVERLAPPING) ** 0.25
        total = longest + terms[:, ~np.isin(self.kinds, OVERLAPPING)].sum(1)
        return np.asarray(np.log(total / self.times))

    def residuals(self, logarithms: Array) -> Array:
        """Ranking needs rivals' differences, and fusion the times of the chosen schedules.

        A weight that the timings say little of stays put.
        """
        errors = self.errors(np.exp(logarithms))
        totals = np.bincount(self.kernels, self.importance)
        shared = np.bincount(self.kernels, errors * self.importance) / totals
        differences = (errors - shared[self.kernels]) * self.importance
        return np.concatenate([differences, errors[self.is_chosen], *[0.05 * logarithms] * 16])

    def fitted(self) -> Array:
        """Damped Gauss-Newton steps, in which large errors count only linearly."""
        at, nudges = np.zeros(len(self.names)), 1e-5 * np.eye(len(self.names))
        for _ in range(50):
            now = self.residuals(at)
            slopes = np.stack([self.residuals(at + nudge) - now for nudge in nudges], 1) / 1e-5
            trust = (1 + (now / 0.03) ** 2) ** -0.25
            step = np.linalg.lstsq(slopes * trust[:, None], -now * trust, rcond=None)[0]
            at += np.clip(step / 2, -0.2, 0.2)
        return np.asarray(np.exp(at))

    def report(self, factors: Array) -> None:
        errors = np.abs(np.expm1(self.errors(factors)))
        for which, some in ("all", errors), ("chosen", errors[self.is_chosen]):
            middle, high = 100 * np.quantile(some, [0.5, 0.9])
            print(f"{which} {len(some)}: median error {middle:.1f}%, 9 in 10 within {high:.1f}%")


def rewrite(factors: dict[str, float]) -> None:
    def row(found: re.Match[str]) -> str:
        weight = f"{float(found[3]) * factors[found[1]]:.3g})"
        return f"COST({found[1] + ',':<16} {found[2] + ',':<11} {weight:<10}"

    TERMS.write_text(re.sub(" +\n", "\n", ROW.sub(row, TERMS.read_text())))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=("time", "fit", "judge"))
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--fxcc", default=ROOT / "build" / "fxcc")
    options = parser.parse_args()
    if options.action == "time":
        rivals = [f"--schedule=rank={rank}; row {forced}" for rank, forced in RIVALS.items()]
        command = [options.fxcc, "bench", "--json", "--budget=10", "--schedule=auto", *rivals]
        raise SystemExit(subprocess.run([*command, *options.files], check=False).returncode)
    for path in options.files:
        timings = Timings(path)
        factors = timings.fitted() if options.action == "fit" else np.ones(len(timings.names))
        timings.report(factors)
        if options.action == "fit":
            rewrite(dict(zip(timings.names, factors, strict=True)))


if __name__ == "__main__":
    main()
