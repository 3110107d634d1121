"""The whole models that models.py times, with random weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass
class Network:
    model: nn.Module
    function: Callable[[], Tensor]  # what is compiled; in training, it returns the loss
    trains: bool = False
    autocasts: bool = False
    decodes: bool = False
    repeats: bool = True  # every call gives the same result, so it can be compared with eager's


def transformer(
    name: str, shape: tuple[int, int], small: bool, trains: bool = False, **settings: Any
) -> Network:
    """Weights are bf16, but for the older models in training, which use autocast."""
    import transformers

    kind = getattr(transformers, name)
    config = kind.config_class(use_cache=False, **settings)
    if small:
        config.num_hidden_layers, config.vocab_size, shape = 1, 128, (1, 8)
    has_dropout = trains and name.startswith(("Bert", "DistilBert", "GPT2"))
    model = kind(config).train(trains).to(torch.float32 if has_dropout else torch.bfloat16)
    tokens = torch.randint(config.vocab_size, shape)
    labels = {"labels": tokens} if trains else {}
    return Network(
        model, lambda: model(tokens, **labels)[0], trains, has_dropout, repeats=not has_dropout
    )


def classifier(
    name: str, batch: int, small: bool, trains: bool = False, dtype: torch.dtype = torch.float32
) -> Network:
    import timm

    batch = 1 if small else batch
    model = timm.create_model(name).train(trains).to(dtype, memory_format=torch.channels_last)
    images = torch.randn(batch, 224, 224, 3, dtype=dtype).permute(0, 3, 1, 2)
    classes = torch.randint(1000, (batch,))
    if trains:
        return Network(model, lambda: F.cross_entropy(model(images), classes), True, True)
    return Network(model, lambda: model(images))


class Projection(nn.Module):  # type: ignore[misc]
    """A linear layer whose weights may be int8, with a scale for each row."""

    def __init__(self, width: int, outputs: int, is_int8: bool) -> None:
        super().__init__()
        weight = (torch.rand(outputs, width) * 2 - 1) / width**0.5
        scale = weight.abs().amax(1) / 127
        self.scale = nn.Buffer(scale) if is_int8 else None
        self.weight = nn.Buffer((weight / scale[:, None]).round().char() if is_int8 else weight)

    def forward(self, x: Tensor) -> Tensor:
        y = F.linear(x, self.weight.to(x.dtype))
        return y if self.scale is None else y * self.scale


@dataclass(frozen=True)
class Shape:
    """A decoder's sizes, by default those of Llama 3.2 1B."""

    depth: int = 16
    width: int = 2048
    hidden: int = 8192
    head: int = 64
    vocabulary: int = 128256
    context: int = 1024


class CachedLayer(nn.Module):  # type: ignore[misc]
    """Llama's layer for one token, with a quarter as many heads for keys as for queries."""

    def __init__(self, shape: Shape, batch: int, is_int8: bool) -> None:
        super().__init__()
        project = partial(Projection, is_int8=is_int8)
        width, hidden, self.head = shape.width, shape.hidden, shape.head
        self.first_norm, self.second_norm = nn.RMSNorm(width, 1e-5), nn.RMSNorm(width, 1e-5)
        self.query, self.out = project(width, width), project(width, width)
        self.key, self.value = project(width, width // 4), project(width, width // 4)
        self.gate, self.up = project(width, hidden), project(width, hidden)
        self.down = project(hidden, width)
        cache = batch, width // 4 // shape.head, shape.context, shape.head
        self.keys, self.values = nn.Buffer(torch.randn(cache)), nn.Buffer(torch.randn(cache))

    def forward(self, x: Tensor, at: Tensor, turns: Tensor, seen: Tensor) -> Tensor:
        def heads(y: Tensor) -> Tensor:
            return y.view(len(y), -1, 1, self.head)

        def turned(y: Tensor) -> Tensor:
            (a, b), (cos, sin) = y.chunk(2, -1), turns
            return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)

        h = self.first_norm(x)
        self.keys[:, :, at] = turned(heads(self.key(h)))
        self.values[:, :, at] = heads(self.value(h))
        query = turned(heads(self.query(h)))
        h = F.scaled_dot_product_attention(query, self.keys, self.values, seen, enable_gqa=True)
        x = x + self.out(h.flatten(1))
        h = self.second_norm(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


def decoder(batch: int, small: bool, is_int8: bool = False, **sizes: int) -> Network:
    """The last token that fits a static cache."""
    shape = Shape(**sizes)
    if small:
        shape = replace(shape, depth=1, width=4 * shape.head, hidden=1024, vocabulary=128)
    width, vocabulary = shape.width, shape.vocabulary
    words, norm = nn.Embedding(vocabulary, width), nn.RMSNorm(width, 1e-5)
    layers = [CachedLayer(shape, batch, is_int8) for _ in range(shape.depth)]
    head = Projection(width, vocabulary, is_int8)
    model = nn.ModuleList([words, *layers, norm, head]).bfloat16()
    places = torch.arange(shape.context)
    angles = places[:, None] * 500_000 ** torch.linspace(0, -1, shape.head // 2 + 1)[:-1]
    table = torch.stack([angles.cos(), angles.sin()]).bfloat16()
    tokens, at = torch.randint(vocabulary, (batch,)), torch.tensor([shape.context - 1])

    def logits() -> Tensor:
        x, turns, seen = words(tokens), table[:, at], (places <= at).view(1, 1, 1, -1)
        for layer in layers:
            x = layer(x, at, turns, seen)
        return head(norm(x))

    return Network(model, logits, decodes=True)


def adamw(small: bool) -> Network:
    """The 85 million parameters of twelve encoder layers."""
    width, depth = (12, 1) if small else (768, 12)
    layers = (nn.TransformerEncoderLayer(width, 12, 4 * width) for _ in range(depth))
    model = nn.ModuleList(layers)
    weights = list(model.parameters())
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    optimizer = torch.optim.AdamW(weights, foreach=True)

    def step() -> Tensor:
        optimizer.step()
        return weights[-1]

    return Network(model, step, repeats=False)


def sized(depth: int, width: int, hidden: int, heads: int, **more: int) -> dict[str, Any]:
    names = "num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads"
    return dict(zip(names, (depth, width, hidden, heads), strict=True)) | more


LLAMA_1B = sized(16, 2048, 8192, 32, num_key_value_heads=8)
LLAMA_150M = sized(8, 1024, 2816, 16, num_key_value_heads=4)
QWEN2 = sized(8, 896, 4864, 14, num_key_value_heads=2)
QWEN3 = sized(4, 1024, 3072, 16, num_key_value_heads=8)
NEOX = sized(6, 768, 3072, 12)

# Each network takes whether to be small, as a test of the benchmark itself wants.
Suite = dict[str, Callable[[bool], Network]]
MAIN: Suite = {
    "llama_decode": partial(decoder, 1),
    "llama_decode_int8": partial(decoder, 1, is_int8=True),
    "llama_decode_16": partial(decoder, 16),
    "llama_prefill": partial(transformer, "LlamaModel", (1, 2048), **LLAMA_1B),
    "minilm_batch": partial(transformer, "BertModel", (256, 128), **sized(6, 384, 1536, 12)),
    "bert_query": partial(transformer, "BertModel", (1, 64)),
    "vit_batch": partial(classifier, "vit_base_patch16_224", 64, dtype=torch.bfloat16),
    "resnet_batch": partial(classifier, "resnet50", 64),
    "llama_train": partial(transformer, "LlamaForCausalLM", (4, 2048), trains=True, **LLAMA_150M),
    "gpt2_train": partial(transformer, "GPT2LMHeadModel", (8, 1024), trains=True),
    "bert_train": partial(transformer, "BertForMaskedLM", (16, 512), trains=True),
    "vit_train": partial(classifier, "vit_small_patch16_224", 128, trains=True),
    "resnet_train": partial(classifier, "resnet50", 128, trains=True),
    "adamw": adamw,
}
DECODING: Suite = {
    "narrow": partial(decoder, 1, width=1024, hidden=4096),
    "batch_4": partial(decoder, 4, depth=8, context=2048),
    "long_cache": partial(decoder, 1, context=8192),
    "wide": partial(decoder, 1, width=4096, hidden=14336, head=128),
}
OTHERS: Suite = {
    "distilbert_train": partial(transformer, "DistilBertForMaskedLM", (16, 256), trains=True),
    "neox_train": partial(transformer, "GPTNeoXForCausalLM", (4, 1024), trains=True, **NEOX),
    "qwen3_train": partial(transformer, "Qwen3ForCausalLM", (2, 1024), trains=True, **QWEN3),
    "resnet18_train": partial(classifier, "resnet18", 128, trains=True),
    "qwen2_prefill": partial(transformer, "Qwen2Model", (2, 1024), **QWEN2),
    "roberta_batch": partial(transformer, "RobertaModel", (32, 256)),
    "convnext_batch": partial(classifier, "convnext_tiny", 64, dtype=torch.bfloat16),
    "mobilenet_batch": partial(classifier, "mobilenetv2_100", 64, dtype=torch.bfloat16),
}
SUITES = {"main": MAIN, "decoding": DECODING, "others": OTHERS}
