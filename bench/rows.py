"""Scans and sorts on a GPU: whether the results are eager's, ties included, and their times."""

import sys
from collections.abc import Callable

import torch

import fxcc

DTYPES = {"bf16": torch.bfloat16, "f32": torch.float32, "i64": torch.int64}
# The op, its operand's dtype and sizes, and its other arguments.
CASES: list[tuple[str, str, list[int], tuple[int, ...]]] = [
    ("cumsum", "f32", [1, 128256], (1,)),
    ("cumsum", "f32", [256, 128256], (1,)),
    ("cumsum", "f32", [256, 50257], (1,)),
    ("cumsum", "f32", [4096, 4096], (0,)),
    ("cumsum", "i64", [32, 512], (1,)),
    ("cummax", "f32", [64, 20000], (1,)),
    ("sort", "i64", [4000], (0,)),
    ("sort", "f32", [16384, 256], (1,)),
    ("sort", "f32", [1, 128256], (1, True)),
    ("sort", "bf16", [64, 128256], (1, True)),
    ("topk", "bf16", [1000, 32], (4,)),
    ("topk", "bf16", [16384, 256], (8, 1, True, False)),
    ("topk", "bf16", [256, 128256], (20,)),
    ("topk", "bf16", [1, 128256], (50,)),
    ("topk", "f32", [32, 128256], (1000,)),
]


def microseconds(call: Callable[[], object], calls: int = 10) -> float:
    """From the replay of a captured graph, so the host's time does not count."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            call()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph.replay()
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / calls * 1e3


def measure(op: str, dtype: str, sizes: list[int], arguments: tuple[int, ...]) -> bool:
    x = (torch.rand(sizes, device="cuda") * 32).to(DTYPES[dtype])
    spelled = ", ".join(map(str, arguments))
    ours = fxcc.compile(f'def forward(x: "{dtype}{sizes}"):\n    return {op}(x, {spelled})\n')
    theirs = getattr(torch, op)
    found, wanted = ours(x), theirs(x, *arguments)
    found, wanted = (r if isinstance(r, (tuple, list)) else [r] for r in (found, wanted))
    rtol = 1e-4 if op == "cumsum" and x.is_floating_point() else 0
    wrong = sum(int((~a.isclose(b, rtol, 0)).sum()) for a, b in zip(found, wanted, strict=True))
    times = microseconds(lambda: ours(x)), microseconds(lambda: theirs(x, *arguments))
    name = f"{op}({dtype}{sizes}, {spelled})"
    print(
        f"{name:48} fxcc {times[0]:8.1f} us  eager {times[1]:8.1f} us  {wrong} differ", flush=True
    )
    return not wrong


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU")
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    agreed = [measure(*case) for case in CASES]
    sys.exit(not all(agreed))


if __name__ == "__main__":
    main()
