"""Seconds from nothing to the sampler's first result, with empty caches and then with full ones.

Each figure comes from a process of its own, whose CUDA context is up before the clock starts.
"""

import os
import subprocess
import sys
import tempfile
import time

import torch
from workloads import WORKLOADS

import fxcc


def time_first_result(compiler: str) -> float:
    workload = next(workload for workload in WORKLOADS if workload.example == "sampler")
    inputs, text = workload.inputs(), workload.text()
    torch.cuda.synchronize()
    start = time.perf_counter()
    compiled = fxcc.compile(text) if compiler == "fxcc" else torch.compile(workload.function)
    compiled(*inputs)
    torch.cuda.synchronize()
    return time.perf_counter() - start


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU")
    if len(sys.argv) > 1:
        print(time_first_result(sys.argv[1]))
        return
    with tempfile.TemporaryDirectory() as folder:
        caches = ("FXCC_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
        environment = os.environ | {name: f"{folder}/{name}" for name in caches}
        for state in ("cold", "warm"):
            ours, theirs = (
                float(
                    subprocess.check_output([sys.executable, __file__, compiler], env=environment)
                )
                for compiler in ("fxcc", "inductor")
            )
            print(f"{state}: fxcc {ours:.4f} s, Inductor {theirs:.2f} s, {theirs / ours:.0f}x")


if __name__ == "__main__":
    main()
