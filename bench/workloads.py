"""The graphs of examples/ that are timed, each with the PyTorch function that it stands for."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

EXAMPLES = Path(__file__).parent.parent / "examples"


@dataclass(frozen=True)
class Workload:
    name: str
    example: str
    function: Callable[..., tuple[Tensor, ...]]
    inputs: Callable[[], list[Tensor]]
    is_random: bool = False

    def text(self, leading_size: int | None = None) -> str:
        """The graph, with its one size symbol replaced by `leading_size` if that is given."""
        text = (EXAMPLES / f"{self.example}.fx").read_text()
        stated = re.search(r"^(\w+) = \d+$", text, re.MULTILINE)
        if leading_size is None or stated is None:
            return text
        return re.sub(rf"\b{stated[1]}\b", str(leading_size), text.replace(stated[0], ""))


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda")


def single(*shape: int) -> Tensor:
    return normal(*shape, dtype=torch.float32)


def softmax(x: Tensor) -> tuple[Tensor]:
    return (x.softmax(-1),)


def cross_entropy(logits: Tensor, targets: Tensor) -> tuple[Tensor]:
    return (torch.nn.functional.cross_entropy(logits.float(), targets, reduction="none"),)


def layer_norm(x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
    total = x + residual
    return total, torch.layer_norm(total, weight.shape, weight, bias)


def layer_norm_backward(
    grad: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, weight: Tensor
) -> tuple[Tensor, ...]:
    wanted = [True, True, True]
    backward = torch.ops.aten.native_layer_norm_backward
    return tuple(backward(grad, x, weight.shape, mean, rstd, weight, weight, wanted))


def batch_norm(x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor]:
    normed = torch.nn.functional.batch_norm(x, None, None, weight.flatten(), bias.flatten(), True)
    return (normed.relu(),)


def dropout(x: Tensor) -> tuple[Tensor, ...]:
    return tuple(torch.native_dropout(torch.nn.functional.gelu(x), 0.1, True))


def transpose(x: Tensor) -> tuple[Tensor]:
    return (x.transpose(1, 2).contiguous(),)


def sample(logits: Tensor, temperature: Tensor) -> tuple[Tensor]:
    probabilities = (logits.float() / temperature[:, None]).softmax(-1)
    return ((probabilities / torch.empty_like(probabilities).exponential_()).argmax(-1),)


def flat_logits() -> list[Tensor]:
    return [normal(256, 32000), torch.ones(256, device="cuda")]


def peaked_logits() -> list[Tensor]:
    """Shaped like a language model's: a few likely tokens, far above a broad bulk."""
    logits = 2 * normal(256, 32000)
    likely = torch.randint(32000, (256, 16), device="cuda")
    logits.scatter_(
        1, likely, 22 - torch.arange(16.0, device="cuda").bfloat16().expand(256, 16) / 2
    )
    return [logits, torch.full((256,), 0.7, device="cuda")]


WORKLOADS = [
    Workload("softmax", "softmax", softmax, lambda: [normal(8192, 4096)]),
    Workload("long softmax", "long_softmax", softmax, lambda: [normal(1024, 131072)]),
    Workload(
        "cross entropy",
        "cross_entropy",
        cross_entropy,
        lambda: [normal(4096, 50257), torch.randint(50257, (4096,), device="cuda")],
    ),
    Workload(
        "layer norm",
        "layer_norm",
        layer_norm,
        lambda: [normal(16384, 1024), normal(16384, 1024), normal(1024), normal(1024)],
    ),
    Workload(
        "layer norm backward",
        "layer_norm_backward",
        layer_norm_backward,
        lambda: [
            single(16384, 768),
            single(16384, 768),
            single(16384, 1),
            single(16384, 1),
            single(768),
        ],
    ),
    Workload(
        "batch norm",
        "batch_norm",
        batch_norm,
        lambda: [
            normal(256, 28, 28, 256).permute(0, 3, 1, 2),
            single(256, 1, 1),
            single(256, 1, 1),
        ],
    ),
    Workload("GELU and dropout", "dropout", dropout, lambda: [normal(8192, 4096)], is_random=True),
    Workload("transpose", "transpose", transpose, lambda: [normal(64, 1024, 768)]),
    Workload("sampler, flat logits", "sampler", sample, flat_logits, is_random=True),
    Workload("sampler, peaked logits", "sampler", sample, peaked_logits, is_random=True),
]
