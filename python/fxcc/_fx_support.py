"""Asks the library which nodes it takes. Nothing here lists its ops."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch._decomp import core_aten_decompositions
from torch.fx import GraphModule, Node

from . import _native
from ._errors import ArgumentError, GraphError, UnsupportedError
from ._fx_text import Script, expression, op_name, tensors_in, value_of
from ._program import Port
from ._tensors import DTYPES

# An op draws nothing if one of these arguments is zero or false.
_RANDOM_SWITCHES = ("dropout_p", "dropout", "train", "training")
_GROUPED = ("aten._grouped_mm.default", "transformers.grouped_mm_fallback.default")
# On an H100, PyTorch took at most 77% of fxcc's time on large tensors. The limits are guesses.
_MOST_ELEMENTS = {
    "aten.histc.default": 2**12,
    "aten.randperm.default": 2**12,
    "aten.bucketize.Tensor": 2**18,
    "aten.searchsorted.Tensor": 2**18,
    "aten.masked_scatter.default": 2**18,
    "aten.col2im.default": 2**18,
    "aten.grid_sampler_2d.default": 2**18,
    "aten._upsample_bilinear2d_aa.default": 2**21,
    "aten._upsample_bicubic2d_aa.default": 2**21,
}


@functools.cache
def _families() -> dict[str, str]:
    """The family of each op that the library has a row for."""
    rows = (line.split("\t") for line in _native.list_ops().splitlines())
    return {name: family for family, name, _ in rows}


@functools.cache
def ops_of(*families: str) -> frozenset[Any]:
    names = (name for name, family in _families().items() if family in families)
    return frozenset(filter(None, (getattr(torch.ops.aten, name, None) for name in names)))


def decompositions() -> dict[Any, Callable[..., Any]]:
    """PyTorch's own rewrites into core ATen, for the ops that the library has no row for."""
    return {
        op: rewrite
        for op, rewrite in core_aten_decompositions().items()
        # Spelt out, attention would hold its whole score matrix.
        if (name := op.overloadpacket.__name__) not in _families() and "attention" not in name
    }


def is_random(node: Node) -> bool:
    """Whether eager moves its generator here. PyTorch's tag says only that the op may."""
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    formals = node.target._schema.arguments
    given = {formal.name: formal.default_value for formal in formals}
    given |= dict(zip(given, node.args, strict=False)) | node.kwargs
    results = tensors_in(value_of(node))
    is_empty = bool(results) and 0 in map(expression, results[0].shape)
    return not is_empty and all(given.get(name) != 0 for name in _RANDOM_SWITCHES)


def cause_of(error: Exception) -> str:
    """A diagnostic without its place, its quoted line and its advice."""
    cause = str(error).partition("\n")[0].rpartition("error: ")[2].partition("; ")[0]
    return cause or type(error).__name__


@functools.lru_cache(maxsize=4096)
def _results(
    text: str, values: tuple[int | None, ...], deterministic: bool
) -> tuple[Any, ...] | str:
    """What the graph returns when it is lowered at these sizes, or why it cannot be."""
    try:
        program = _native.create_program(text, None, None, False, None, None, deterministic)
        instance = _native.create_instance(program, _native.open_device(_native.CPU, 0))
        _native.prepare(instance, list(values))
    except (UnsupportedError, GraphError, ArgumentError) as error:
        return cause_of(error)
    return _native.ports(instance, 0)[1]


def _is_like(result: Any, traced: Any, hints: Mapping[Any, int]) -> bool:
    if not isinstance(result, tuple) or not isinstance(traced, torch.Tensor):
        return False
    port = Port(*result)
    sizes, strides = (
        tuple(at_values(expression(size), hints) for size in row)
        for row in (traced.shape, traced.stride())
    )
    return (DTYPES[port.dtype], port.sizes) == (traced.dtype, sizes) and (
        0 in sizes
        or all(n == 1 or a == b for n, a, b in zip(sizes, strides, port.strides, strict=True))
    )


def at_values(size: Any, values: Mapping[Any, int]) -> int:
    return size if isinstance(size, int) else int(size.subs(values))


def items_of(node: Node) -> list[Node]:
    """The nodes that pick results out of a node that has several, or several lists of them."""
    items = [user for user in node.users if user.target is operator.getitem]
    return [picked for item in items for picked in (item, *items_of(item))]


def calls_of(module: GraphModule, op: Any) -> list[Node]:
    return list(module.graph.find_nodes(op="call_function", target=op))


def is_view(node: Node) -> bool:
    return getattr(node.target, "is_view", False) or (
        node.target is torch.ops.aten._unsafe_view.default
    )


def views_under(node: Node) -> list[Node]:
    """The node, the view that it is taken from, and so on to what owns the storage."""
    picks_view = node.target is operator.getitem and is_view(node.args[0])
    return [node, *views_under(node.args[0])] if picks_view or is_view(node) else [node]


def addresses_storage(node: Node) -> bool:
    """As as_strided and its kin do."""
    formals = node.target._schema.arguments if hasattr(node.target, "_schema") else ()
    return any(formal.name == "storage_offset" for formal in formals)


def _require_whole_storage(views: list[Node], hints: Mapping[Any, int]) -> None:
    """A part sees of a storage only the tensor that it is given, from its first element."""
    owner = value_of(views[-1])
    counts = owner.storage_offset(), owner.numel(), owner.untyped_storage().nbytes()
    if views[-1].op == "call_function" and all(
        tensor.dtype == owner.dtype for view in views for tensor in tensors_in(value_of(view))
    ):
        with contextlib.suppress(TypeError):  # a size that depends on the data
            start, elements, size = (at_values(expression(count), hints) for count in counts)
            if start == 0 and elements * owner.itemsize == size:
                return
    raise UnsupportedError("it addresses a storage that may hold more than its operand")


def _require_sound(node: Node, place: torch.device) -> None:
    """The limits that come from standing in for PyTorch, rather than from the library."""
    if not isinstance(node.target, torch._ops.OpOverload):
        raise UnsupportedError("it is not an ATen op")
    # To the library a wait does nothing, since its own external steps run in stream order.
    if "c10d" in node.target.namespace:
        raise UnsupportedError("it communicates, or waits for what does")
    if node.target._schema.is_mutable and not (
        node.target is torch.ops.aten.copy_.default and node.args[0].op == "placeholder"
    ):
        raise UnsupportedError("it changes an operand in place")
    if node.kwargs.get("pin_memory") or node.kwargs.get("generator") is not None:
        raise UnsupportedError("it pins memory or names a generator")
    if any(isinstance(arg, int) and arg >= 2**63 for arg in (*node.args, *node.kwargs.values())):
        raise UnsupportedError("an integer is too large for int64")
    for other in (node, *node.all_input_nodes):
        for tensor in tensors_in(value_of(other)):
            if tensor.device != place:
                raise UnsupportedError(f"it has a tensor on {tensor.device}, not {place}")


def _is_faster_in_pytorch(node: Node, hints: Mapping[Any, int]) -> bool:
    if most := _MOST_ELEMENTS.get(op_name(node)):
        tensors = (value_of(other) for other in (node, *node.all_input_nodes))
        return any(
            tensor.is_cuda and at_values(expression(tensor.numel()), hints) > most
            for tensor in tensors_in(list(tensors))
        )
    if op_name(node) not in _GROUPED:
        return False
    a, b, ends = (*node.args, node.kwargs.get("offs"))[:3]
    if ends is None or not value_of(a).is_cuda:
        return False
    left, right = value_of(a).shape, value_of(b).shape
    divided = left[0] if len(right) == 3 else right[len(left) - 2]
    rows, groups = (at_values(expression(n), hints) for n in (divided, value_of(ends).shape[0]))
    # Without its own kernel PyTorch makes a product for each group, which suits only large ones.
    if value_of(a).dtype != torch.bfloat16 or op_name(node) != _GROUPED[0]:
        return rows > 32 * groups
    # On an H100 that kernel beats fxcc's tiles, but not its dot products for few rows.
    return len(left) == len(right) or rows > max(groups // 2, 2)


def refusal(
    node: Node, place: torch.device, hints: Mapping[Any, int], deterministic: bool
) -> str | None:
    """Why the node must run in PyTorch. It is tried alone, as a graph of its own."""
    items = items_of(node)
    outputs = [member for member in (node, *items) if isinstance(value_of(member), torch.Tensor)]
    try:
        _require_sound(node, place)
        views = views_under(node.args[0]) if addresses_storage(node) else []
        if views:
            _require_whole_storage(views, hints)
        script = Script([node, *items], outputs, floating=views[:-1], variables=hints)
    except UnsupportedError as error:
        return str(error)
    if any(symbol not in hints for symbol in script.symbols):
        return "a size depends on the data"
    if _is_faster_in_pytorch(node, hints):
        return "PyTorch's kernel is faster at these sizes"
    values = (None,) * len(script.inputs) + tuple(hints[symbol] for symbol in script.symbols)
    results = _results(script.text, values, deterministic)
    if isinstance(results, str):
        return results
    if len(results) != len(outputs) or not all(
        _is_like(result, value_of(output), hints)
        for result, output in zip(results, outputs, strict=True)
    ):
        return f"fxcc would not lay out the result of {op_name(node)} as PyTorch does"
    if node.users and not outputs:
        return "its result is not a tensor"
    return None
