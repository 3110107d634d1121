"""Runs seeded random graphs under random schedules and GPUs, and compares with the evaluator.

A trial is one program that holds several independent graphs, so that they share a compilation. A
trial that fails is shrunk and printed.
"""

import argparse
import collections
import functools
import math
import os
import pickle
import random
import re
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "golden"))

from devices import FxccError, Program
from graph import ROLES, RUNS, Builder, Graph
from library_steps import STEPS

GRAPHS_IN_A_TRIAL = 5
CPU_SECONDS = 60
MOST_THREADS = 1_000_000  # a forced schedule can waste so many that emulating them takes minutes
FORCED = {
    "vector": (1, 2, 4, 8, 16),
    "inner": (1, 2, 3, 4, 8, 16, 32, 64, 96, 128, 256, 1024),
    "outer": (1, 2, 3, 4, 8, 12, 32, 64),
    "unroll": (1, 2, 3, 4, 8),
    "cluster": (1, 2, 4, 8, 16),
    "splits": (1, 2, 3, 7, 40),
    "blocks": (1, 2, 3, 7),
    "occupancy": (1, 2, 4),
    "paced": (0, 1, 1),
    "resident": (0, 1),
    "lean": (0, 1, 1),
    "staged": (0, 1, 1),
    "rank": (1, 1, 2, 5, 20, 80),
    "dots": (1, 2, 4, 8),
}
RARE_SCHEDULES = (
    "staged=1",
    "staged=1 cluster=2",
    "lean=1",
    "splits=3",
    "blocks=2",
    "blocks=2 paced=1",
)
PRESETS = ("map", "tile", "row", "column", "mma")
# What shows in the emitted CUDA C when a path is taken.
FEATURES = {
    "shared grid": r"blockIdx\.x <",
    "blocks that loop": r"for \(\w+ base",
    "paced blocks": r"pace\.keep",
    "rounds that loop": r"for \(\w+ first",
    "three traversals": r"Traversal 3 of",
    "held results": r"held(_v\d+)?[\[;]",
    "packed results": r"to_hold",
    "recomputed from packets": r"\.forget\(",
    "staged packets": r"copy_async\(&",
    "ragged packets": r"\.read<1>\(element",
    "whole rounds": r"for \(; first",
    "packets through a tile": r"(into|out_of)_tile<\d",
    "narrow accesses": r"(load|store)<\d+, /\*WIDTH",
    "cluster": r"send_to_cluster</",
    "last block combines": r"arrives_last\(&",
    "riding sums": r"_sums\b",
    "riding sums across a block": r"by_row",
    "online softmax": r"SumExp \w+ = \{0,",
    "moments": r"Deviations<\w+> \w",
    "argmax": r"Winner<.*> \w",
    "argmax of exponentials": r"ArgmaxExp<(int|long long)> \w",
    "native atomics": r"atomic(Add|Max|Min)\(&(tmp|out|in)_",
    "atomic packets": r"atomic_add<\d",
    "compare and swap": r"atomic_update\(&",
    "checked indices": r"\(control, \d",
    "several dot products": r"dots=[2-9]",
    "weights loaded before the wait": r"load_once<.*\n    }\n(.*widen.*\n)*    wait_for",
    "converted weights": r"byte_to_float\(\w+\[",
    "generated attention": r"attend<\w+>\(by_warp",
    "split keys": r"const by_block",
    "skipped keys": r"row_end = min\(tmp_end_key",
    "laid out for a library": r"_laid\b",
}


@dataclass
class Trial:
    seed: int
    graphs: list
    schedule: str
    gpu: tuple

    @classmethod
    def drawn(cls, seed):
        draws = random.Random(seed)
        rate, clauses = draws.choice((0, 0.15, 0.3, 0.6)), []
        for preset in PRESETS:
            pairs = [f"{k}={draws.choice(v)}" for k, v in FORCED.items() if draws.random() < rate]
            clauses += [" ".join([preset, *pairs])] if pairs else []
        clauses += [draws.choice(RARE_SCHEDULES)] if rate < 0.2 and draws.random() < 0.5 else []
        gpu = draws.choice((75, 80, 86, 90, 90, 90, 90, 100, 120)), draws.choice((1, 2, 3, 8, 0))
        graphs = [Builder(draws, at).build(STEPS) for at in range(GRAPHS_IN_A_TRIAL)]
        return cls(seed, graphs, "; ".join(clauses), gpu)

    @property
    def graph(self):
        return sum(self.graphs, Graph())

    def text(self):
        graph = self.graph
        notes = [f"--arch sm_{self.gpu[0]} --schedule '{self.schedule or 'auto'}'"]
        notes[0] += f" --multiprocessors {self.gpu[1]}" if self.gpu[1] else ""
        for role in ROLES:
            notes += [f"--{ROLES[role]} {graph.marked(role)}"] if graph.marked(role) else []
        notes += [f"then {name} = {n.values[1]}" for name, n in graph.symbols.items()]
        notes += [f"{x.value} is misaligned" for x in graph.inputs if x.misalignment]
        notes += [f"{x.value} holds NaN or infinities" for x in graph.inputs if x.has_specials]
        return "".join(f"# {note}\n" for note in notes) + graph.text()

    def smaller(self):
        if len(self.graphs) > 1:
            yield from (replace(self, graphs=[graph]) for graph in self.graphs)
            yield from (replace(self, graphs=rest) for rest in without_one(self.graphs))
            return
        graph = self.graphs[0]
        if self.schedule:
            yield replace(self, schedule="")
        if any(x.role for x in graph.inputs):
            inputs = [replace(x, role="") for x in graph.inputs]
            yield replace(self, graphs=[replace(graph, inputs=inputs)])
        for outputs in without_one(graph.outputs):
            yield replace(self, graphs=[replace(graph, outputs=outputs).pruned()])
        for line in (line for line in graph.lines if line[0].startswith("_")):
            lines = [other for other in graph.lines if other != line]
            yield replace(self, graphs=[replace(graph, lines=lines).pruned()])
        for clauses in without_one(self.schedule.split("; ") if self.schedule else []):
            yield replace(self, schedule="; ".join(clauses))


def without_one(items):
    return [items[:at] + items[at + 1 :] for at in range(len(items))]


def difference(value, got, wanted):
    if got.shape != wanted.shape:
        return f"{value} has the shape {got.shape}, not {wanted.shape}"
    bounds = value.bounds
    same = got == wanted
    if value.is_float:
        same = np.isclose(got, wanted, bounds.relative, bounds.absolute, equal_nan=True)
    if same.all():
        return None
    at = tuple(np.argwhere(~same)[0].tolist())
    return f"{value}{list(at)} is {got[at]}, not {wanted[at]}; {(~same).sum()} differ; {bounds}"


def thread_count(code):
    numbers = r"inner=(\d+) outer=(\d+) .* cluster=(\d+) splits=(\d+) blocks=(\d+)"
    return sum(math.prod(map(int, found)) for found in re.findall(numbers, code))


def examine(options, trial):
    """Why the trial fails or None, and the paths that its kernels take."""
    graph = trial.graph
    with Program(options.library, graph, trial.schedule) as program:
        code = program.emit("cuda", trial.gpu).decode()
        if options.device == "emu" and trial.schedule and thread_count(code) > MOST_THREADS:
            return examine(options, replace(trial, schedule=""))
        reached = collections.Counter(re.findall(r"([\w-]+) vector=", code))
        reached.update(name for name, sign in FEATURES.items() if re.search(sign, code))
        if options.device == "nvrtc":
            program.emit("cubin", trial.gpu)
        if options.device in ("nvrtc", "none"):
            return None, reached
        tested = program.runner(options.device, trial.gpu if options.device == "emu" else (0, 0))
        reference = program.runner("cpu")
        values = graph.outputs + [x.value for x in graph.inputs]
        for run in range(RUNS if graph.symbols or graph.marked("constant") else 1):
            results = zip(values, tested(run, trial.seed), reference(run, trial.seed), strict=True)
            if why := next(filter(None, (difference(*result) for result in results)), None):
                return f"in run {run}, {why}", reached
    return None, reached


def examine_apart(options, trial):
    """In a child process, so that a crash or a hang is one more failure."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
        try:
            verdict = examine(options, trial)
        except Exception as error:
            verdict = str(error) if isinstance(error, FxccError) else repr(error), {}
        os.write(writer, pickle.dumps(verdict))
        os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        verdict = pipe.read()
    status = os.waitpid(child, 0)[1]
    return (f"died of signal {os.WTERMSIG(status)}", {}) if status else pickle.loads(verdict)


def try_seed(options, seed):
    trial = Trial.drawn(seed)
    why, reached = examine_apart(options, trial)
    while why and not options.whole:
        verdicts = ((other, examine_apart(options, other)[0]) for other in trial.smaller())
        if not (failure := next((pair for pair in verdicts if pair[1]), None)):
            break
        trial, why = failure
    return why and f"FAILED seed {seed}: {why.strip()}\n{trial.text()}", reached


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", default="build/libfxcc.so")
    parser.add_argument(
        "--device",
        choices=("emu", "cuda", "nvrtc", "none"),
        default="emu",
        help="nvrtc only compiles the kernels, and none only writes them",
    )
    parser.add_argument("--first", type=int, default=0, help="the first trial's seed")
    parser.add_argument("--trials", type=int, default=25)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--whole", action="store_true", help="do not shrink failures")
    parser.add_argument("--show", action="store_true", help="print the trials and run nothing")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.trials)
    if options.show:
        print(*(Trial.drawn(seed).text() for seed in seeds), sep="\n")
        return False
    totals, failed = collections.Counter(dict.fromkeys([*PRESETS, "split-row", *FEATURES], 0)), 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for failure, reached in pool.map(functools.partial(try_seed, options), seeds):
            totals.update(reached)
            if failure:
                failed += 1
                print(failure, flush=True)
    print("reached:", ", ".join(f"{name} {count}" for name, count in totals.items()))
    graphs = options.trials * GRAPHS_IN_A_TRIAL
    print(f"{options.trials} trials of {graphs} graphs on {options.device}; {failed} failed")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main())
