"""Host time on a GPU: one call of a small softmax."""

import sys
import time
from collections.abc import Callable

import torch

import fxcc

SOFTMAX = """
def forward(x: "f32[rows, 128]"):
    m = amax(x, [-1], True)
    e = exp(sub(x, m))
    return div(e, sum(e, [-1], True))
"""


def call_microseconds(call: Callable[[], object], calls: int = 500) -> float:
    """The best of several bursts, each too short to fill the driver's queue."""
    best = float("inf")
    for _ in range(20):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        best = min(best, time.perf_counter() - start)
    return best / calls * 1e6


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU")
    x = torch.randn(32, 128, device="cuda")
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    ours = fxcc.compile(SOFTMAX)
    theirs = torch.compile(lambda x: x.softmax(-1))
    torch.testing.assert_close(ours(x), theirs(x))
    calls = {
        "fxcc": lambda: ours(x),
        "eager": lambda: x.softmax(-1),
        "torch.compile": lambda: theirs(x),
    }
    for name, call in calls.items():
        print(f"call, {name:18} {call_microseconds(call):9.2f} us")


if __name__ == "__main__":
    main()
