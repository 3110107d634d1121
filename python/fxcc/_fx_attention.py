"""Keeps attention one op through tracing and partitioning, and its dropout in one library."""

from __future__ import annotations

import contextlib
import dataclasses
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils.checkpoint import CheckpointPolicy

from ._errors import UnsupportedError
from ._fx_support import is_view
from ._fx_text import op_name, tensors_in, value_of

aten = torch.ops.aten

_SPELT_OUT = aten._scaled_dot_product_attention_math.default
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


@contextlib.contextmanager
def _spelt_out_as(function: Callable[..., Any] | None) -> Iterator[None]:
    """It holds only while PyTorch traces, and Dynamo's lock keeps other compilations out."""

    def swap(new: Callable[..., Any] | None) -> Any:
        old = _SPELT_OUT.py_kernels.pop(_COMPOSITE, None)
        if new:
            _SPELT_OUT.py_kernels[_COMPOSITE] = new
        _SPELT_OUT._dispatch_cache.clear()
        return old

    before = swap(function)
    try:
        yield
    finally:
        swap(before)


def _as_kernels_take(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor[(None,) * (4 - tensor.ndim)]
    return tensor if tensor.stride(-1) == 1 else tensor.clone(memory_format=torch.contiguous_format)


def _choose_again(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    dropout_mask: None = None,
    **options: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    """PyTorch has found no fused kernel, often only for a rank or a stride, such as a mask's 0."""
    operands = [query, key, value]
    with _spelt_out_as(None):
        if not (
            query.dtype in (torch.float16, torch.bfloat16)
            and query.ndim == key.ndim == value.ndim <= 4
            and (attn_mask is None or attn_mask.dtype == query.dtype)
            and not any(tensor.is_nested for tensor in operands)
        ):
            return _SPELT_OUT(*operands, attn_mask, dropout_p, is_causal, **options)  # type: ignore[no-any-return]
        if attn_mask is not None:
            attn_mask = _as_kernels_take(attn_mask.expand(*attn_mask.shape[:-1], key.shape[-2]))
        result = torch.nn.functional.scaled_dot_product_attention(
            *map(_as_kernels_take, operands), attn_mask, dropout_p, is_causal, **options
        )
    return result[(0,) * (4 - query.ndim)].contiguous(), query.new_empty(0)


def fused_attention(module: GraphModule) -> contextlib.AbstractContextManager[None]:
    """Trace `module` under this. Only a direct call of the spelt-out op reads its weights."""
    reads_weights = any(
        "attention_math" in part.code for part in module.modules() if isinstance(part, GraphModule)
    )
    return contextlib.nullcontext() if reads_weights else _spelt_out_as(_choose_again)


@dataclasses.dataclass
class _Dropout:
    """Shared by a forward op and its backward. No library can draw another's mask again."""

    is_pytorchs: bool = False
    is_promised: bool = False  # a backward pass has been compiled for fxcc's mask


def _is_attention(node: Node) -> bool:
    return op_name(node).startswith("aten._scaled_dot_product_")


def _is_backward(node: Node) -> bool:
    return _is_attention(node) and "_backward" in op_name(node)


def _arguments(node: Node) -> dict[str, Any]:
    names = (formal.name for formal in node.target._schema.arguments)
    return dict(zip(names, node.args, strict=False), **node.kwargs)


def _is_copy(node: Node) -> bool:
    return node.target is aten.clone.default or is_view(node)


def _source(node: Node) -> Node:
    while _is_copy(node) or node.target is operator.getitem:
        node = node.args[0]
    return node


def _fixed_nodes(joint: GraphModule) -> set[Node]:
    """Those whose values depend on sizes alone."""
    found: set[Node] = set()
    for node in joint.graph.nodes:
        if not tensors_in(value_of(node)) or (
            getattr(node.target, "namespace", "") == "aten"
            and torch.Tag.nondeterministic_seeded not in node.target.tags
            and found.issuperset(node.all_input_nodes)
        ):
            found.add(node)
    return found


def _recompute(starts: Iterable[Any], neighbours: str, among: Callable[[Node], bool]) -> None:
    """Marks the nodes that are reached through the attribute `neighbours`."""
    waiting, seen = [node for node in starts if isinstance(node, Node)], set()
    while waiting:
        node = waiting.pop()
        if node not in seen and tensors_in(value_of(node)) and among(node):
            seen.add(node)
            waiting += getattr(node, neighbours)
            # The partitioner saves what a later checkpointed region reads.
            node.meta.setdefault("ac_graph_id", sys.maxsize)
            node.meta.setdefault("recompute", CheckpointPolicy.MUST_RECOMPUTE)


def prepare_partition(joint: GraphModule) -> None:
    """A backward pass makes attention's masks and copies again, so that fxcc sees through them."""
    backwards = list(filter(_is_backward, joint.graph.nodes))
    fixed = _fixed_nodes(joint) if backwards else set()
    for node in backwards:
        given = _arguments(node)
        forward = _source(given["out"])
        mask = given.get("attn_bias") or given.get("attn_mask")
        _recompute([mask], "all_input_nodes", fixed.__contains__)
        # An input may have changed by then.
        pair = [x for x in (given["key"], given["value"]) if _source(x).op != "placeholder"]
        _recompute(pair, "all_input_nodes", _is_copy)
        results = [user for item in forward.users if item.args[1:] == (0,) for user in item.users]
        _recompute(results, "users", _is_copy)
        if given["dropout_p"] != 0:
            # Until fxcc is asked to run the forward op itself, which checkpointing prevents.
            dropout = forward.meta.setdefault("fxcc_dropout", _Dropout(is_pytorchs=True))
            node.meta["fxcc_dropout"] = dropout
            continue
        for position, name in enumerate(given):
            if name.startswith("philox_"):  # unread, and PyTorch may leave it on the CPU
                node.update_arg(position, None)


def dropout_refusal(node: Node) -> str | None:
    """Ask it of each node that fxcc may run, a forward graph's first."""
    dropout = node.meta.get("fxcc_dropout")
    if not dropout or not _is_attention(node):
        return None
    if _is_backward(node):
        dropout.is_promised = not dropout.is_pytorchs
    else:
        dropout.is_pytorchs = False
    return "PyTorch drew its dropout mask" if dropout.is_pytorchs else None


def leave_to_pytorch(nodes: Iterable[Node]) -> None:
    """Call it before PyTorch takes nodes over. It raises if gradients would then be wrong."""
    for node in nodes:
        dropout = node.meta.get("fxcc_dropout")
        if not dropout or dropout.is_pytorchs:
            continue
        if dropout.is_promised or _is_backward(node):
            raise UnsupportedError(
                f"fxcc cannot run '{node.name}', and PyTorch cannot draw the same dropout mask; "
                "compile with options={'eager_random': True}"
            )
        dropout.is_pytorchs = True
