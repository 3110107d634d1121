"""Writes nodes of a live FX graph as the text that the library reads."""

from __future__ import annotations

import math
import operator
from collections.abc import Collection, Sequence
from typing import Any

import torch
from sympy import Float, Symbol
from sympy.printing.str import StrPrinter
from torch.fx import Node

from ._errors import UnsupportedError
from ._tensors import DTYPE_NAMES

NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool)
_ARITHMETIC: dict[Any, str] = {
    operator.add: "{} + {}",
    operator.sub: "{} - {}",
    operator.mul: "{} * {}",
    operator.truediv: "{} / {}",
    operator.floordiv: "{} // {}",
    operator.mod: "{} % {}",
    operator.pow: "{} ** {}",
    operator.neg: "-{}",
    operator.abs: "abs({})",
    math.floor: "math.floor({})",
    math.ceil: "math.ceil({})",
    math.trunc: "math.trunc({})",
    round: "round({})",
    torch.sym_int: "int({})",
    torch.sym_float: "float({})",
    torch.sym_max: "max({}, {})",
    torch.sym_min: "min({}, {})",
}
_WORDS = (torch.dtype, torch.layout, torch.memory_format)


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Float(self, number: Any) -> str:
        """SymPy's own 15 digits would name another double."""
        return repr(float(number))

    def _print_Piecewise(self, choice: Any) -> str:
        text = str(self._print(choice.args[-1].expr))
        for value, condition in reversed(choice.args[:-1]):
            text = f"torch.sym_ite({self._print(condition)}, {self._print(value)}, {text})"
        return text


def value_of(node: Node) -> Any:
    """The fake tensor, the number or the list of them that tracing gave the node."""
    return node.meta.get("val")


def tensors_in(value: Any) -> list[torch.Tensor]:
    items = value if isinstance(value, (list, tuple)) else [value]
    return [item for item in items if isinstance(item, torch.Tensor)]


def expression(size: Any) -> Any:
    """An int, or a SymPy expression. Unlike a SymInt, it adds no guard when it is looked at."""
    return size.node.expr if isinstance(size, NUMBERS) else size


def is_variable(size: Any) -> bool:
    """Whether a size that an input holds is taken from there: a symbol, or a rounded float."""
    return bool(size.is_Symbol or (size.is_Function and size.has(Float)))


def with_symbols(size: Any, variables: Collection[Any]) -> tuple[Any, dict[Any, Any]]:
    """The size with a symbol for each variable, and the variable that each of its symbols names."""
    names = {
        variable: Symbol(f"rounded{position}", integer=True)
        for position, variable in enumerate(variables)
        if not variable.is_Symbol
    }
    size, named = size.xreplace(names), {name: variable for variable, name in names.items()}
    return size, {name: named.get(name, name) for name in sorted(size.free_symbols, key=str)}


def is_float_arithmetic(node: Node, variables: Collection[Any]) -> bool:
    """SymPy regroups floats, which changes how they round, so such a node is itself computed."""
    value, form = value_of(node), _ARITHMETIC.get(node.target)
    return (
        form is not None
        and form.count("{}") == len(node.args)
        and isinstance(value, NUMBERS)
        and expression(value) not in variables
        and (isinstance(value, torch.SymFloat) or expression(value).has(Float))
    )


def op_name(node: Node) -> str:
    target = node.target
    if isinstance(target, torch._ops.OpOverload):
        return str(target)
    return str(getattr(target, "__name__", target))


class Script:
    """A graph's text. It takes the tensors of `inputs`, then the integers of `symbols`.

    What a member reads is a member, an input, or one of `floating`, which is written out again.
    Nodes are named by position, so equal parts of a model have equal texts.
    """

    def __init__(
        self,
        members: Sequence[Node],
        outputs: Sequence[Node],
        floating: Collection[Node],
        variables: Collection[Any],
    ) -> None:
        self.inputs: list[Node] = []
        self._floating, self._variables = floating, variables
        self._names: dict[Node, str] = {}
        self._symbols: dict[Any, Any] = {}
        self._parameters: list[str] = []
        self._lines: list[str] = []
        for node in members:
            self._define(node)
        names = sorted(self._symbols, key=str)
        self.symbols = [self._symbols[name] for name in names]
        self._parameters += [f'{name}: "Sym({name})"' for name in names]
        self._lines.append(f"return {self._argument(outputs)}")
        body = "".join(f"    {line}\n" for line in self._lines)
        self.text = f"def forward({', '.join(self._parameters)}):\n{body}"

    def _size(self, size: Any) -> str:
        size = expression(size)
        if isinstance(size, int):
            return str(size)
        size, symbols = with_symbols(size, self._variables)
        self._symbols |= symbols
        return str(_Printer().doprint(size))

    def _type(self, value: Any) -> str:
        if value.dtype not in DTYPE_NAMES:
            raise UnsupportedError(f"fxcc has no {value.dtype}")
        if value.layout != torch.strided or value.is_neg() or value.is_conj():
            raise UnsupportedError("a tensor is sparse, or a negated or conjugated view")
        sizes, strides = (", ".join(map(self._size, row)) for row in (value.shape, value.stride()))
        return f': "{DTYPE_NAMES[value.dtype]}[{sizes}][{strides}]"'

    def _define(self, node: Node) -> str:
        value, call = value_of(node), self._call(node)
        stem = "item" if node.target is operator.getitem else op_name(node).split(".")[1]
        name = self._names[node] = f"{stem.strip('_')}_{len(self._lines)}"
        annotation = self._type(value) if isinstance(value, torch.Tensor) else ""
        self._lines.append(f"{name}{annotation} = {call}")
        return name

    def _call(self, node: Node) -> str:
        words = [self._argument(arg) for arg in node.args]
        if node.target is operator.getitem:
            return f"{words[0]}[{words[1]}]"
        words += [f"{key}={self._argument(arg)}" for key, arg in node.kwargs.items()]
        return f"torch.ops.{op_name(node)}({', '.join(words)})"

    def _argument(self, arg: Any) -> str:
        if isinstance(arg, Node):
            return self._names.get(arg) or self._operand(arg)
        if isinstance(arg, (list, tuple)):
            return f"[{', '.join(map(self._argument, arg))}]"
        if arg is None or isinstance(arg, (int, float, str, torch.device, *_WORDS)):
            return repr(arg)
        raise UnsupportedError(f"an argument is a {type(arg).__name__}")

    def _operand(self, node: Node) -> str:
        value = value_of(node)
        if isinstance(value, (int, float)):
            return f"({value!r})"
        if isinstance(value, NUMBERS):
            return f"({self._number(node)})"
        if node in self._floating:
            return self._define(node)
        if not isinstance(value, torch.Tensor):
            raise UnsupportedError(f"the operand '{node.name}' is neither a tensor nor a size")
        name = self._names[node] = f"in{len(self.inputs)}"
        self.inputs.append(node)
        self._parameters.append(name + self._type(value))
        return name

    def _number(self, node: Node) -> str:
        if is_float_arithmetic(node, self._variables):
            return _ARITHMETIC[node.target].format(*(f"({self._argument(x)})" for x in node.args))
        return self._size(value_of(node))
