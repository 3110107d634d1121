"""Times the examples on a GPU beside eager PyTorch and TorchInductor, and prints a table as TSV."""

import argparse
import statistics
import sys
from collections.abc import Callable
from functools import partial

import torch
from workloads import WORKLOADS, Workload

import fxcc

CALLS, REPLAYS = 10, 7
COLUMNS = ["eager", "inductor", "fxcc", "fxcc_symbolic"]


class Stopwatch:
    """GPU time of a call inside a CUDA graph, with L2 filled by other data before each call."""

    def __init__(self) -> None:
        self.filler = torch.zeros(128 << 20, dtype=torch.uint8, device="cuda").view(torch.float32)
        self.filler.sum()
        self.overhead = self.replayed(lambda: None)

    def replayed(self, call: Callable[[], object]) -> float:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(CALLS):
                self.filler.sum()
                call()
        marks = [torch.Event(enable_timing=True) for _ in range(REPLAYS + 1)]
        for mark in marks:
            graph.replay()
            mark.record()
        torch.cuda.synchronize()
        spans = [marks[i].elapsed_time(marks[i + 1]) for i in range(REPLAYS)]
        return float(statistics.median(spans)) * 1e3 / CALLS

    def microseconds(self, call: Callable[[], object]) -> float:
        call()
        return self.replayed(call) - self.overhead


def check(workload: Workload, ours: Callable[..., object], inputs: list[torch.Tensor]) -> None:
    """A fast wrong answer is no result. Random workloads draw other numbers than PyTorch's."""
    if not workload.is_random:
        torch.testing.assert_close(ours(*inputs), workload.function(*inputs), rtol=2e-2, atol=2e-2)


def measure(workload: Workload, watch: Stopwatch, mode: str) -> list[float]:
    inputs = workload.inputs()
    torch.compiler.reset()
    ours = [fxcc.compile(workload.text(len(inputs[0]))), fxcc.compile(workload.text())]
    for compiled in ours:
        check(workload, compiled, inputs)
    theirs = torch.compile(workload.function, dynamic=False, mode=mode)
    contenders: list[Callable[..., object]] = [workload.function, theirs, *ours]
    return [watch.microseconds(partial(contender, *inputs)) for contender in contenders]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="time only the workloads that contain one of these"
    )
    parser.add_argument("--tuned", action="store_true", help="let Inductor autotune")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU")
    mode = "max-autotune-no-cudagraphs" if options.tuned else "default"
    watch = Stopwatch()
    gpu = torch.cuda.get_device_name()
    print(f"# Microseconds on {gpu}, PyTorch {torch.__version__}, mode {mode}")
    print("workload", *COLUMNS, sep="\t")
    for workload in WORKLOADS:
        if not options.names or any(name in workload.name for name in options.names):
            times = measure(workload, watch, mode)
            print(workload.name, *(f"{time:.1f}" for time in times), sep="\t", flush=True)


if __name__ == "__main__":
    main()
