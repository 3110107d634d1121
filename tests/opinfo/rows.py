"""The rows of the op table, and which of them a call takes, by the rules of passes/lower/call.h."""

import ast
from typing import NamedTuple

import torch

IGNORED = {"layout", "device", "pin_memory", "non_blocking", "requires_grad", "generator"}
NUMBER, LIST = (int, float), (list, tuple)
KINDS = {
    "Tensor": torch.Tensor,
    "Mask": torch.Tensor,
    "Any": (torch.Tensor, *NUMBER),
    "Scalar": NUMBER,
    "Setting": NUMBER,
    "int": int,
    "bool": int,
    "List": LIST,
    "Each": (torch.Tensor, *NUMBER, *LIST),
    "dtype": torch.dtype,
    "word": (str, torch.memory_format, torch.device),
}


def has_type(value, kind):
    if kind.startswith("="):
        return not isinstance(value, torch.Tensor) and value == ast.literal_eval(kind[1:])
    if kind == "Complex":
        return isinstance(value, torch.Tensor) and value.is_complex()
    if kind.endswith("?"):
        return value is None or has_type(value, kind[:-1])
    if kind in ("ints", "Tensors") and isinstance(value, LIST):
        return all(has_type(item, kind[:-1]) for item in value)
    return type(value) is int if kind == "ints" else isinstance(value, KINDS.get(kind, ()))


class Row(NamedTuple):
    name: str
    signature: str

    def fits(self, args, keywords):
        if self.signature.startswith("same as "):
            return True
        args, keywords = list(args), dict(keywords)
        for formal in filter(None, self.signature.split(", ")):
            if formal == "*":
                if args:
                    return False
                continue
            kind, name = formal.split()
            name, has_default, _ = name.partition("=")
            if args or name in keywords:
                if not has_type(args.pop(0) if args else keywords.pop(name), kind):
                    return False
            elif not has_default:
                return False
        return not args and keywords.keys() <= IGNORED


class Table:
    def __init__(self, listing):
        self.rows = [Row(*line.split("\t")[1:]) for line in listing.splitlines()]
        self.named = {}
        for row in self.rows:
            self.named.setdefault(row.name, []).append(row)

    def row_of(self, name, args, keywords):
        """`name` is such as aten.add_ or prims.fma."""
        bare = name.removeprefix("aten.").removeprefix("prims.")
        names = (name, bare, f"prims.{bare}", bare.removesuffix("_"))
        rows = next(filter(None, map(self.named.get, names)), [])
        return next((row for row in rows if row.fits(args, keywords)), None)
