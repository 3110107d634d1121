"""Folds constants such as `torch.tensor(64.0).sqrt()`, which stay on the CPU in a GPU's graph."""

from __future__ import annotations

from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from ._fx_support import is_random
from ._fx_text import tensors_in, value_of

aten = torch.ops.aten

# A GPU's kernels take a CPU scalar here as they take a Python number, without rounding it first.
_ARITHMETIC = (aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor, aten.div.Tensor)


def _is_functional(node: Node) -> bool:
    is_aten = isinstance(node.target, torch._ops.OpOverload) and node.target.namespace == "aten"
    return is_aten and not node.target._schema.is_mutable


def _find_scalars(module: GraphModule) -> dict[Node, torch.Tensor]:
    found: dict[Node, torch.Tensor] = {}
    for node in filter(_is_functional, module.graph.nodes):
        value = value_of(node)
        if not isinstance(value, torch.Tensor) or value.ndim or not value.is_cpu:
            continue
        if node.target is aten.lift_fresh_copy.default and node.args[0].op == "get_attr":
            found[node] = getattr(module, node.args[0].target)
        elif all(x in found for x in node.all_input_nodes) and not is_random(node):
            args, keywords = map_arg((node.args, node.kwargs), found.__getitem__)
            found[node] = node.target(*args, **keywords)
    return found


def _replace(user: Node, scalar: Node, value: torch.Tensor, result: torch.Tensor) -> None:
    if user.target is aten.mul.Tensor and user.args[0] is scalar:
        user.args = user.args[::-1]
    first: Any = user.args[0]
    if (
        user.target in _ARITHMETIC
        and isinstance(first, Node)
        and first is not scalar
        and value_of(first).device == result.device
        and torch.result_type(value_of(first), value.item()) == result.dtype
    ):
        user.update_arg(1, value.item())
        return
    if user.target in _ARITHMETIC and value.to(result.dtype).item() != value.item():
        return
    options = {"dtype": value.dtype, "device": result.device}
    with user.graph.inserting_before(user):
        made = user.graph.call_function(aten.full.default, ([], value.item()), options)
    made.meta = user.meta | {"val": result.new_empty((), dtype=value.dtype)}
    user.replace_input_with(scalar, made)


def fold_host_scalars(module: GraphModule) -> None:
    """Each would cut the graph, and keep it from being replayed."""
    with unset_fake_temporarily():
        scalars = _find_scalars(module)
        for node, value in reversed(scalars.items()):
            for user in list(filter(_is_functional, node.users)):
                results = tensors_in(value_of(user))
                if results and results[0].is_cuda:
                    _replace(user, node, value, results[0])
            if not node.users:
                module.graph.erase_node(node)
    for node in module.graph.find_nodes(op="get_attr"):
        if not node.users:
            module.graph.erase_node(node)
