"""Cuts an ATen graph into runs of nodes that the library takes, with PyTorch's ops between them.

Nodes keep their order, so side effects and peak memory stay as traced. Views and arithmetic on
sizes cost nothing and belong to no run: they float, and each reader repeats them. A compiled part
thus takes and returns whole storages.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from ._fx_attention import leave_to_pytorch
from ._fx_support import addresses_storage, is_view, items_of, views_under
from ._fx_text import (
    NUMBERS,
    Script,
    expression,
    is_float_arithmetic,
    is_variable,
    tensors_in,
    value_of,
    with_symbols,
)

# Takes a part's script, its nodes, the inputs that nothing else reads, and what makes its twin in
# PyTorch. The result takes a list of arguments, of which it may drop any.
PartCompiler = Callable[
    [Script, list[Node], set[Node], Callable[[], Callable[..., Any]]], Callable[[list[Any]], Any]
]
# Says why a node must run in PyTorch, if it must. It is also given a value for each size symbol.
Judge = Callable[[Node, Mapping[Any, int]], str | None]


def place_of(graph: Graph) -> torch.device:
    """The one device for which a graph is compiled: its first GPU, if it has any."""
    places = (tensor.device for node in graph.nodes for tensor in tensors_in(value_of(node)))
    return next((place for place in places if place.type == "cuda"), torch.device("cpu"))


def _is_arithmetic(node: Node) -> bool:
    """Whether it is a number that sizes alone decide."""
    is_aten = isinstance(node.target, torch._ops.OpOverload)
    return (
        node.op == "call_function"
        and isinstance(value_of(node), (int, float, *NUMBERS))
        and (
            node.target.overloadpacket.__name__.startswith("sym_")
            if is_aten
            else all(isinstance(value_of(x), (int, float, *NUMBERS)) for x in node.all_input_nodes)
        )
    )


def _restrides_an_input(node: Node) -> bool:
    """Only PyTorch knows where an input starts in its storage, and what else that holds."""
    if not (addresses_storage(node) and is_view(node)):
        return False
    owner = views_under(node)[-1]
    return owner.op == "placeholder" and not any(
        user.target is torch.ops.aten.copy_.default for user in owner.users
    )


def _boxed(*args: Any) -> list[Any]:
    return list(args)


def _sizes_in(value: Any) -> Iterator[tuple[Any, str | None, int]]:
    """Each size that an input holds, with the method and the dimension that fetch it."""
    if isinstance(value, torch.Tensor) and value.layout == torch.strided:
        for method in ("size", "stride"):
            for dim, size in enumerate(getattr(value, method)()):
                yield size, method, dim
    else:
        yield value, None, 0


class _Arithmetic(PythonReferenceAnalysis):  # type: ignore[misc]
    @staticmethod
    def trunc_to_int(number: float, _: torch.dtype) -> int:
        return math.trunc(number)


def _evaluator(size: Any, symbols: list[Any]) -> Callable[..., Any]:
    """A SymPy expression as a function of its symbols' values."""

    @functools.lru_cache(maxsize=256)
    def interpret(values: tuple[int, ...]) -> Any:
        return sympy_interp(_Arithmetic, dict(zip(symbols, values, strict=True)), size)

    def fxcc_size(*values: int) -> Any:
        return interpret(values)

    return fxcc_size


class _Copier:
    """Copies nodes into a new graph, and floating ones only when something reads them."""

    def __init__(self, known: Callable[[Any], bool]) -> None:
        self.graph = Graph()
        self.copies: dict[Node, Any] = {}
        self.symbols: dict[Any, Node] = {}
        self._known = known

    def copy(self, node: Node) -> Any:
        if (
            node not in self.copies
            and self._known(value_of(node))
            and not is_float_arithmetic(node, self.symbols)
        ):
            size, symbols = with_symbols(expression(value_of(node)), self.symbols)
            args = tuple(self.symbols[variable] for variable in symbols.values())
            self.copies[node] = (
                args[0]
                if size.is_Symbol
                else self.graph.call_function(_evaluator(size, list(symbols)), args)
            )
        if node not in self.copies:
            self.copies[node] = self.graph.node_copy(node, self.copy)
        return self.copies[node]


class Split:
    """`module` takes a list of the graph's inputs, and empties it so that they are freed early."""

    def __init__(self, source: GraphModule, judge: Judge, compile_part: PartCompiler) -> None:
        self.refused: list[tuple[Node, str]] = []
        self._source, self._compile_part = source, compile_part
        self._hints: dict[Any, int] = {}
        self._floating: set[Node] = set()
        self._outer = _Copier(self._is_known_size)
        self._take_inputs()
        steps: list[list[Node] | Node] = []
        for node in source.graph.nodes:
            if node.op in ("placeholder", "get_attr") or self._is_item(node):
                continue
            if _is_arithmetic(node):
                self._floating.add(node)
                continue
            if _restrides_an_input(node):
                continue  # PyTorch takes the view for the first step that reads it
            reason = None if node.op == "output" else judge(node, self._hints)
            if reason:
                self.refused.append((node, reason))
            if reason or node.op == "output":
                steps += [node, *items_of(node)]
            elif is_view(node):
                self._floating.update([node, *items_of(node)])
            elif steps and isinstance(steps[-1], list):
                steps[-1] += [node, *items_of(node)]
            else:
                steps.append([node, *items_of(node)])
        for step in steps:
            if isinstance(step, list):
                self._add_part(step)
            else:
                self._outer.copy(step)
        self.module = GraphModule(source, self._outer.graph)

    @staticmethod
    def _is_item(node: Node) -> bool:
        return node.target is operator.getitem and node.args[0].op == "call_function"

    def _is_known_size(self, value: Any) -> bool:
        return isinstance(value, NUMBERS) and all(
            variable in self._hints
            for variable in with_symbols(expression(value), self._hints)[1].values()
        )

    def _take_inputs(self) -> None:
        graph = self._outer.graph
        args = graph.placeholder("args")
        for position, node in enumerate(self._source.graph.find_nodes(op="placeholder")):
            copy = self._outer.copies[node] = graph.call_function(
                operator.getitem, (args, position)
            )
            for size, method, dim in _sizes_in(value_of(node)):
                symbol = expression(size) if isinstance(size, torch.SymInt) else None
                is_new = symbol is not None and is_variable(symbol) and symbol not in self._hints
                # A nested tensor's ragged size has a hint that is no integer.
                if is_new and not isinstance(size.node.hint, (type(None), torch.SymInt)):
                    self._hints[symbol] = int(size.node.hint)
                    self._outer.symbols[symbol] = (
                        graph.call_method(method, (copy, dim)) if method else copy
                    )
        graph.call_method("clear", (args,))

    def _is_read_outside(self, node: Node, members: set[Node]) -> bool:
        return any(
            not self._is_known_size(value_of(user)) and self._is_read_outside(user, members)
            if user in self._floating
            else user not in members
            for user in node.users
        )

    def _add_part(self, members: list[Node]) -> None:
        inside = set(members)
        outputs = [node for node in members if self._is_read_outside(node, inside)]
        script = Script(members, outputs, self._floating, self._hints)
        private = {node for node in script.inputs if not self._is_read_outside(node, inside)}
        call = self._compile_part(
            script, members, private, lambda: self._twin(script, members, outputs).forward
        )
        outer = self._outer
        args = (*map(outer.copy, script.inputs), *(outer.symbols[s] for s in script.symbols))
        results = outer.graph.call_function(call, (outer.graph.call_function(_boxed, args),))
        for position, node in enumerate(outputs):
            outer.copies[node] = outer.graph.call_function(operator.getitem, (results, position))

    def _twin(self, script: Script, members: list[Node], outputs: list[Node]) -> GraphModule:
        leave_to_pytorch(members)
        twin = _Copier(self._is_known_size)
        for node in script.inputs:
            twin.copies[node] = twin.graph.placeholder(node.name)
        for position, symbol in enumerate(script.symbols):
            twin.symbols[symbol] = twin.graph.placeholder(f"fxcc_size{position}")
        for node in members:
            twin.copy(node)
        twin.graph.output([twin.copies[node] for node in outputs])
        return GraphModule(self._source, twin.graph)
