"""Times a step of whole models in eager PyTorch, and under torch.compile with Inductor and fxcc.

It needs transformers and timm. Each model has a process. They compile side by side, with empty
caches, and are then timed one at a time. A row gives:

  GPU    microseconds without the host: a CUDA graph's replay, or else how long any kernel ran,
         as in eager, in training, and with --mode
  wall   microseconds in a Python loop
  MB     the peak of PyTorch's allocator, weights included
  first  seconds to the first result, while the other processes compile too
  error  the distance from eager's result or gradients, over their norm

In decoding, Inductor has coordinate_descent_tuning, which its fast products of one row need.
"""

import argparse
import json
import os
import re
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
from networks import MAIN, SUITES, Network
from torch import Tensor
from torch.profiler import ProfilerActivity

from fxcc.backend import Backend

Step = Callable[[], list[Tensor]]
Row = dict[str, dict[str, Any]]
COLUMNS = {"GPU": ".0f", "wall": ".0f", "MB": ".0f", "first": ".1f", "error": ".1e"}


def step_of(network: Network, function: Callable[[], Tensor], place: str) -> Step:
    weights = list(network.model.parameters())

    def infer() -> list[Tensor]:
        with torch.no_grad():
            return [function()]

    def train() -> list[Tensor]:
        for weight in weights:
            weight.grad = None
        with torch.autocast(place, torch.bfloat16, network.autocasts):
            loss = function()
        loss.backward()
        return [weight.grad for weight in weights if weight.grad is not None]

    return train if network.trains else infer


def compiled(network: Network, who: str, backend: Backend, mode: str) -> Any:
    if who == "eager":
        return network.function
    if who == "fxcc":
        return torch.compile(network.function, backend=backend, mode=mode, dynamic=False)
    options = {"coordinate_descent_tuning": network.decodes} | torch._inductor.list_mode_options(
        mode
    )
    return torch.compile(network.function, options=options, dynamic=False)


def wall_time(step: Callable[[], Any], rounds: int = 5, calls: int = 5) -> float:
    times = []
    for _ in range(rounds):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            step()
        torch.cuda.synchronize()
        times.append(1e6 * (time.perf_counter() - start) / calls)
    return statistics.median(times)


def busy_time(step: Step, calls: int = 2) -> float:
    """Kernels may overlap, so their times cannot simply be added."""
    with torch.profiler.profile(activities=[ProfilerActivity.CUDA]) as trace:
        for _ in range(calls):
            step()
        torch.cuda.synchronize()
    on_gpu = (e for e in trace.events() if e.device_type == torch.autograd.DeviceType.CUDA)
    busy = reached = 0.0
    for start, end in sorted((e.time_range.start, e.time_range.end) for e in on_gpu):
        busy += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return busy / calls


def measure(step: Step, replays: bool) -> dict[str, float]:
    torch.cuda.empty_cache()
    for _ in range(3):
        step()
    torch.cuda.reset_peak_memory_stats()
    figures = {"wall": wall_time(step), "MB": torch.cuda.max_memory_allocated() / 2**20}
    if not replays:
        return figures | {"GPU": busy_time(step)}
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step()
    return figures | {"GPU": wall_time(graph.replay, calls=20)}


def serve(options: argparse.Namespace) -> None:
    """Compiles one model, says so, waits for its turn, and answers with its row."""
    answers, sys.stdout = sys.stdout, sys.stderr
    place = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    with torch.device(place):
        network = SUITES[options.suite][options.serve](options.small)
    backend, steps, wanted = Backend(), {}, None
    row: Row = {}
    for who in options.contenders:
        start = time.perf_counter()
        steps[who] = step_of(network, compiled(network, who, backend, options.mode), place)
        found = torch.cat([tensor.detach().cpu().flatten().float() for tensor in steps[who]()])
        row[who] = {"first": time.perf_counter() - start}
        if who == "eager":
            wanted = found
        elif network.repeats and wanted is not None:
            row[who]["error"] = float((found - wanted).norm() / wanted.norm())
        torch.cuda.empty_cache()
    if backend.fallbacks:
        row["fxcc"]["in PyTorch"] = sorted({fallback.op for fallback in backend.fallbacks})
    print("ready", file=answers, flush=True)
    input()
    captures = network.repeats and not network.trains and options.mode == "default"
    for who, step in steps.items() if place == "cuda" else ():
        # Transformers builds other masks when eager is captured.
        row[who] |= measure(step, captures and who != "eager")
    print(json.dumps(row), file=answers, flush=True)


def answer(child: subprocess.Popen[str], deadline: float) -> str:
    """Empty if the child died, or took too long and was stopped."""
    assert child.stdout
    if select.select([child.stdout], [], [], max(deadline - time.monotonic(), 0))[0]:
        return child.stdout.readline()
    child.kill()
    return ""


def run_side_by_side(names: list[str], patience: float, caches: str) -> dict[str, Row | None]:
    environment = {"TORCHINDUCTOR_COMPILE_THREADS": "1", "OMP_NUM_THREADS": "1"} | os.environ
    environment |= {
        f"{who}_CACHE_DIR": f"{caches}/{who}" for who in ("FXCC", "TORCHINDUCTOR", "TRITON")
    }
    children = {
        name: subprocess.Popen(
            [sys.executable, *sys.argv, "--serve", name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            text=True,
        )
        for name in names
    }
    deadline = time.monotonic() + patience
    ready = [name for name, child in children.items() if answer(child, deadline)]
    rows: dict[str, Row | None] = dict.fromkeys(names)
    for name, child in children.items():
        if name in ready:
            print(file=child.stdin, flush=True)
            rows[name] = json.loads(answer(child, time.monotonic() + patience) or "null")
        child.kill()
        child.wait()
        show(name, rows[name])
    return rows


def speedup(row: Row, clock: str) -> float | None:
    """fxcc's over the faster of the others."""
    times = {who: figures[clock] for who, figures in row.items() if clock in figures}
    ours = times.pop("fxcc", None)
    return min(times.values()) / ours if ours and times else None


def show(name: str, row: Row | None) -> None:
    if not row:
        print(f"{name:18} failed, or took longer than --patience", flush=True)
    for who, figures in (row or {}).items():
        cells = (
            format(figures[key], form) if key in figures else "" for key, form in COLUMNS.items()
        )
        line = f"{name:18} {who:8}" + "".join(f"{cell:>9}" for cell in cells)
        if row and who == "fxcc" and speedup(row, "GPU"):
            line += f"  {speedup(row, 'GPU'):.2f}x GPU, {speedup(row, 'wall'):.2f}x wall"
        print(line, *(f"  {op} ran in PyTorch" for op in figures.get("in PyTorch", ())), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    everyone = ["eager", "inductor", "fxcc"]
    listing = "; ".join(f"{name} has {' '.join(suite)}" for name, suite in SUITES.items())
    parser.add_argument("pattern", nargs="?", default="", help="of the names in the suite")
    parser.add_argument("--suite", choices=SUITES, default="main", help=listing)
    parser.add_argument("--contenders", nargs="+", choices=everyone, default=everyone)
    parser.add_argument("--mode", default="default", help="of torch.compile, for both compilers")
    parser.add_argument("--jobs", type=int, default=len(MAIN), help="all at once need an 80 GB GPU")
    parser.add_argument(
        "--patience", type=float, default=900, help="seconds to wait for the compiles"
    )
    parser.add_argument("--small", action="store_true", help="tries each out; needs no GPU")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options)
        return 0
    names = [name for name in SUITES[options.suite] if re.search(options.pattern, name)]
    if not names or options.jobs < 1:
        parser.error("give a pattern that some model's name has, and at least one job")
    if not torch.cuda.is_available() and not options.small:
        sys.exit("this benchmark needs a GPU")
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    print(f"PyTorch {torch.__version__}, {gpu}")
    print(" " * 27 + "".join(f"{key:>9}" for key in COLUMNS), flush=True)
    rows: dict[str, Row | None] = {}
    with tempfile.TemporaryDirectory() as caches:
        for first in range(0, len(names), options.jobs):
            rows |= run_side_by_side(names[first : first + options.jobs], options.patience, caches)
    if gains := [gain for row in rows.values() if row and (gain := speedup(row, "GPU"))]:
        mean = statistics.geometric_mean(gains)
        print(f"GPU time, over the faster peer: geomean {mean:.2f}x, worst {min(gains):.2f}x")
    return not all(rows.values())


if __name__ == "__main__":
    sys.exit(main())
