"""Times an fp8 linear layer and a mixture-of-experts layer on a GPU, beside eager PyTorch.

"fxcc" runs the layer's whole graph. "backend" is torch.compile with fxcc, which leaves an op to
PyTorch where that is faster. "error" is the distance of fxcc's result from eager's, over its norm.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import torch
from compare import Stopwatch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx
from workloads import normal

import fxcc
from fxcc.backend import Backend

FP8, FP8_MAX = torch.float8_e4m3fn, 448
WIDTH, HIDDEN = 4096, 14336  # Llama 3 8B's up projection
EXPERTS, CHOSEN, EXPERT_WIDTH, EXPERT_HIDDEN = 128, 8, 2048, 768  # Qwen3-30B-A3B
Layer = Callable[..., Tensor]


def quantized(x: Tensor, by_row: bool) -> tuple[Tensor, Tensor]:
    peak = x.abs().amax(-1, keepdim=True) if by_row else x.abs().amax()
    scale = peak.float().clamp(min=1e-12) / FP8_MAX
    return (x.float() / scale).clamp(-FP8_MAX, FP8_MAX).to(FP8), scale


def fp8_linear(x: Tensor, weight: Tensor, weight_scale: Tensor) -> Tensor:
    values, scale = quantized(x, by_row=weight_scale.dim() > 0)
    return torch._scaled_mm(values, weight.T, scale, weight_scale.t(), out_dtype=x.dtype)


def experts(x: Tensor, router: Tensor, gate_and_up: Tensor, down: Tensor) -> Tensor:
    """Tokens are sorted by expert, as in Transformers."""
    weights, chosen = (x.float() @ router.T).softmax(-1).topk(CHOSEN)
    ranked, order = chosen.flatten().sort(stable=True)
    ends = ranked.float().histc(EXPERTS, 0, EXPERTS - 1).cumsum(0, dtype=torch.int32)
    gate, up = torch._grouped_mm(x[order // CHOSEN], gate_and_up.mT, ends).chunk(2, -1)
    y = torch._grouped_mm(torch.nn.functional.silu(gate) * up, down.mT, ends)
    y = torch.empty_like(y).index_copy(0, order, y).view(-1, CHOSEN, EXPERT_WIDTH)
    return (y * (weights / weights.sum(-1, keepdim=True))[..., None]).sum(1).to(x.dtype)


def layers() -> Iterator[tuple[str, int, Layer, list[Tensor]]]:
    for by_row in False, True:
        stored = quantized(normal(HIDDEN, WIDTH), by_row)
        name = f"fp8 linear, by {'row' if by_row else 'tensor'}"
        for tokens in 1, 16, 4096:
            yield name, tokens, fp8_linear, [normal(tokens, WIDTH), *stored]
    shapes = (EXPERTS, 2 * EXPERT_HIDDEN, EXPERT_WIDTH), (EXPERTS, EXPERT_WIDTH, EXPERT_HIDDEN)
    weights = [normal(EXPERTS, EXPERT_WIDTH).float() / 32, *(normal(*s) / 32 for s in shapes)]
    for tokens in 1, 64, 4096:
        yield "mixture of experts", tokens, experts, [normal(tokens, EXPERT_WIDTH), *weights]


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU")
    torch.manual_seed(0)
    watch = Stopwatch()
    print(f"# Microseconds on {torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print("layer", "tokens", "eager", "fxcc", "backend", "error", "in PyTorch", sep="\t")
    for name, tokens, layer, inputs in layers():
        torch.compiler.reset()
        backend = Backend()
        whole = fxcc.compile(make_fx(layer)(*inputs).print_readable(False, include_stride=True))
        contenders = layer, whole, torch.compile(layer, backend=backend, dynamic=False)
        times = [watch.microseconds(partial(contender, *inputs)) for contender in contenders]
        wanted = layer(*inputs).float()
        error = (whole(*inputs).float() - wanted).norm() / wanted.norm()
        left = " ".join(sorted({fallback.op for fallback in backend.fallbacks}))
        print(
            name, tokens, *(f"{t:.1f}" for t in times), f"{error:.1e}", left, sep="\t", flush=True
        )


if __name__ == "__main__":
    main()
