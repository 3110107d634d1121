"""Chooses what a forward pass saves, by telling PyTorch's min-cut partitioner what fxcc fuses."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch._decomp import get_decompositions
from torch._functorch import partitioners
from torch.fx import Graph, GraphModule, Node

from ._fx_attention import prepare_partition
from ._fx_saved import save_copies_of_mutated_inputs, save_images_channels_last
from ._fx_scalars import fold_host_scalars
from ._fx_support import calls_of, is_random, items_of, ops_of, views_under
from ._fx_text import expression, tensors_in, value_of

aten = torch.ops.aten

_CHEAP = ("pointwise", "view")
_FUSED = ("creation", "random", "reduction", "predicated read", "indirect read", "composite")


def split_norms() -> dict[Any, Callable[..., Any]]:
    """With their statistics apart, a backward pass can recompute their results from the input."""
    norms = [aten._native_batch_norm_legit_functional, aten._native_batch_norm_legit_no_training]
    norms += [aten._native_batch_norm_legit]
    norms += [aten.native_layer_norm, aten.native_group_norm, aten._softmax, aten._log_softmax]
    return dict(get_decompositions(norms))


def _is_function_of(node: Node, source: Node, depth: int = 12) -> bool:
    """Whether a short chain of cheap ops makes it from `source` and from smaller tensors."""
    if node is source:
        return True
    large = [x for x in node.all_input_nodes if _elements(x) == _elements(source)]
    is_cheap = getattr(node.target, "overloadpacket", None) in ops_of(*_CHEAP) | {aten._to_copy}
    return bool(
        depth and is_cheap and len(large) == 1 and _is_function_of(large[0], source, depth - 1)
    )


def _elements(node: Node) -> list[Any]:
    return [expression(tensor.numel()) for tensor in tensors_in(value_of(node))]


def _mask_from_the_norms_input(backward: Node) -> None:
    """A ReLU's gradient reads its result. After a norm, the norm's input is being read anyway."""
    *views, relu = views_under(backward.args[1])
    is_same = all(view.target in (aten.detach.default, aten.alias.default) for view in views)
    if relu.target is not aten.relu.default or not is_same or backward.args[2] != 0:
        return
    norms = (aten.native_batch_norm_backward.default, aten.native_group_norm_backward.default)
    for norm in backward.users:
        if norm.target in norms and _is_function_of(relu.args[0], norm.args[1]):
            backward.update_arg(1, relu.args[0])


def _with_draws(
    choose: Callable[..., list[Node]], graph: Graph, info: Any, **options: Any
) -> list[Node]:
    """Under a memory budget, PyTorch would draw again, and get other numbers. Only checkpointing
    restores the generator. What the backward pass does not read is dropped afterwards."""
    saved = choose(graph, info, **options)
    for node in filter(is_random, info.required_fw_nodes):
        if not partitioners.must_recompute(node):
            results = (x for x in (node, *items_of(node)) if isinstance(value_of(x), torch.Tensor))
            saved = [*saved, *(x for x in results if x not in saved)]
    return saved


def partition(joint: GraphModule, inputs: Any, **options: Any) -> tuple[GraphModule, GraphModule]:
    for node in calls_of(joint, aten.native_batch_norm_backward.default):
        if node.args[7]:  # in training it does not read the running statistics
            node.args = (*node.args[:3], None, None, *node.args[5:])
    fold_host_scalars(joint)
    prepare_partition(joint)
    for node in calls_of(joint, aten.threshold_backward.default):
        _mask_from_the_norms_input(node)
    known = partitioners.get_default_op_list()
    ours = dataclasses.replace(
        known,
        view_ops=known.view_ops | ops_of("view"),
        recomputable_ops=known.recomputable_ops | ops_of(*_CHEAP),
        fusible_ops=known.fusible_ops | ops_of(*_CHEAP, *_FUSED),
    )
    choose = functools.partial(_with_draws, partitioners.choose_saved_values_set)
    # It takes no arguments for these. Dynamo's lock keeps other compilations out meanwhile.
    with mock.patch.multiple(
        partitioners, get_default_op_list=lambda: ours, choose_saved_values_set=choose
    ):
        forward, backward = partitioners.min_cut_rematerialization_partition(
            joint, inputs, **options
        )
    save_images_channels_last(forward, backward, options["num_fwd_outputs"])
    save_copies_of_mutated_inputs(forward, backward, options["num_fwd_outputs"])
    forward.recompile()
    backward.recompile()
    return forward, backward
