"""CPU time from text to CUDA C for graphs of growing length. Needs no GPU and no PyTorch."""

import argparse
import resource
import subprocess
from collections.abc import Callable, Iterator


def pointwise_chain(step: int) -> Iterator[str]:
    yield f"a{step} = mul(x{step}, 1.0{step})"
    yield f"x{step + 1} = tanh(add(a{step}, x{step}))"


def norm_layers(step: int) -> Iterator[str]:
    yield f"s{step} = var_mean(x{step}, [{step % 2}], keepdim=True)"
    yield f"c{step} = sub(x{step}, s{step}[1])"
    yield f"r{step} = rsqrt(s{step}[0])"
    yield f"n{step} = mul(c{step}, r{step})"
    yield f"x{step + 1} = add(n{step}, x{step})"


def graph(layer: Callable[[int], Iterator[str]], nodes: int) -> str:
    steps = nodes // len(list(layer(0)))
    lines = [line for step in range(steps) for line in layer(step)]
    body = "".join(f"    {line}\n" for line in [*lines, f"return x{steps}"])
    return f'def forward(x0: "f32[4096, 1024]"):\n{body}'


def milliseconds(fxcc: str, text: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [fxcc, "compile", "-"], input=text.encode(), stdout=subprocess.DEVNULL, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fxcc", nargs="?", default="build/fxcc", help="the command")
    fxcc = parser.parse_args().fxcc
    for layer in (pointwise_chain, norm_layers):
        for nodes in (100, 1000, 10000):
            best = min(milliseconds(fxcc, graph(layer, nodes)) for _ in range(3))
            print(f"{layer.__name__:16} {nodes:6} nodes {best:9.1f} ms")


if __name__ == "__main__":
    main()
