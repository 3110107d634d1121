"""Runs annotated FX text on eager PyTorch, sharing nothing with fxcc.

The text is executed, so this is for the project's own cases only.
"""

import ast
import math
import operator
import re

import numpy as np
import torch
from case import SEED, splitmix64

TORCH_DTYPES = {
    "b8": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "f8e4m3fn": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "c64": torch.complex64,
    "u16": torch.uint16,
    "u32": torch.uint32,
    "u64": torch.uint64,
    "f8e8m0fnu": torch.float8_e8m0fnu,
}


def philox(seed, count):
    """The first two words of Philox4x32-10 for the counters (0..count-1, 0, 0, 0)."""
    low, shift = np.uint64(0xFFFFFFFF), np.uint64(32)
    key = int(seed) % 2**64
    c0 = np.arange(count, dtype="u8")
    c1 = c2 = c3 = np.zeros(count, "u8")
    for step in range(10):
        k0 = np.uint64((key + step * 0x9E3779B9) % 2**32)
        k1 = np.uint64(((key >> 32) + step * 0xBB67AE85) % 2**32)
        p, q = c0 * np.uint64(0xD2511F53), c2 * np.uint64(0xCD9E8D57)
        c0, c1, c2, c3 = q >> shift ^ c1 ^ k0, q & low, p >> shift ^ c3 ^ k1, p & low
    return c0, c1


def to_uniform(words):
    signed = words.astype("u4").view("i4")
    return np.where(signed < 0, ~signed, signed).astype("f4") * np.float32(4.6566127342e-10)


def check_random_stream():
    """Against the known answer for a zero key and counter, and a draw of Triton's tl.rand."""
    assert [int(word[0]) for word in philox(0, 1)] == [0x6627E8D5, 0xE169C58D]
    assert to_uniform(philox(-2, 128257)[0])[-1] == np.float32(0.0477002971)


def inductor_seeds(count, device=None):
    return torch.from_numpy(splitmix64(SEED, count).view("i8"))


def inductor_random(size, seed, mode, **ignored):
    first, second = (torch.from_numpy(to_uniform(w)) for w in philox(seed, math.prod(size)))
    if mode == "randn":
        first = (-2 * first.clamp(min=1e-7).log()).sqrt() * (math.tau * second).cos()
    return first.reshape(size)


def inductor_randint(low, high, size, seed):
    first, second = philox(seed, math.prod(size))
    drawn = (first | second << np.uint64(32)) % np.uint64(high - low)
    return torch.from_numpy(drawn.astype("i8") + low).reshape(size)


def iota(length, start=0, step=1, dtype=torch.int64, **ignored):
    return (start + step * torch.arange(length)).to(dtype)


# What eager PyTorch lacks, or runs differently from Inductor on a GPU.
OWN = {
    "inductor_seeds": inductor_seeds,
    "inductor_lookup_seed": operator.getitem,
    "inductor_random": inductor_random,
    "inductor_randint": inductor_randint,
    "iota": iota,
    "device": lambda *args, **keywords: torch.device("cpu"),
    "getitem": operator.getitem,
    "float": float,
}


def find_function(dotted):
    parts = dotted.removeprefix("torch.ops.").split(".")
    if parts[0] in ("torch", "math", "operator"):
        return OWN["device"] if dotted == "torch.device" else eval(dotted)
    spaces = [parts.pop(0)] if len(parts) > 1 and hasattr(torch.ops, parts[0]) else []
    if parts[0] in OWN:
        return OWN[parts[0]]
    for space in spaces or ["aten", "prims"]:
        if hasattr(getattr(torch.ops, space), parts[0]):
            return operator.attrgetter(".".join([space, *parts]))(torch.ops)
    raise ValueError(f"PyTorch has no op '{dotted}'")


class Calls(ast.NodeTransformer):
    """Looks up what is called apart from the nodes, since `exp = exp(x)` is a common line."""

    def __init__(self, names):
        self.names = names

    def visit_Call(self, node):
        self.generic_visit(node)
        dotted = ast.unparse(node.func)
        owner, dot, _ = dotted.partition(".")
        if not (dot and isinstance(self.names.get(owner), torch.Tensor)):
            node.func = ast.parse(f"find_function({dotted!r})", mode="eval").body
        return node


class Graph:
    def __init__(self, text, dims):
        self.names = {"torch": torch, "math": math, "inf": math.inf, "nan": math.nan}
        self.names["find_function"] = find_function
        tree = ast.parse(text)
        for statement in tree.body:
            if isinstance(statement, ast.Assign):
                self.assign(statement)
        self.names.update((name, int(value)) for name, value in (d.split("=") for d in dims))
        self.forward = next(n for n in ast.walk(tree) if getattr(n, "name", "") == "forward")
        if self.forward.args.defaults:
            raise ValueError("a value case cannot have inputs that share a storage")

    def evaluate(self, node):
        return eval(ast.unparse(Calls(self.names).visit(node)), self.names)

    def assign(self, statement):
        value = self.evaluate(statement.value)
        single = [statement.target] if isinstance(statement, ast.AnnAssign) else []
        for target in getattr(statement, "targets", single):
            self.names[target.id] = value

    def tensor_parameters(self):
        """Yields (name, dtype, sizes, strides or None), and binds the integer parameters."""
        for parameter in self.forward.args.args:
            if parameter.arg == "self":
                continue
            annotation = parameter.annotation.value
            if annotation.startswith("Sym("):
                self.names.setdefault(parameter.arg, eval(annotation[3:], self.names))
                continue
            sizes, *strides = (eval(part, self.names) for part in re.findall(r"\[.*?]", annotation))
            yield parameter.arg, annotation.partition("[")[0], sizes, (strides or [None])[0]

    def run(self, inputs):
        self.names.update(inputs)
        for statement in self.forward.body:
            if isinstance(statement, ast.Return):
                result = self.evaluate(statement.value)
                return list(result) if isinstance(result, (tuple, list)) else [result]
            self.assign(statement)
        raise ValueError("forward has no return")
