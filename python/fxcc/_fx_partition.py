"""Chooses what a forward pass saves, by telling PyTorch's min-cut partitioner what fxcc fuses."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch._decomp import get_decompositions
from torch._functorch import partitioners
from torch.fx import GraphModule, Node
from torch.multiprocessing.reductions import StorageWeakRef

from ._fx_attention import prepare_partition
from ._fx_support import ops_of
from ._fx_text import tensors_in, value_of

aten = torch.ops.aten

_CHEAP = ("pointwise", "view")
_FUSED = ("creation", "random", "reduction", "predicated read", "indirect read", "composite")


def split_norms() -> dict[Any, Callable[..., Any]]:
    """With their statistics apart, a backward pass can recompute their results from the input."""
    norms = [aten._native_batch_norm_legit_functional, aten._native_batch_norm_legit_no_training]
    norms += [aten._native_batch_norm_legit]
    norms += [aten.native_layer_norm, aten.native_group_norm, aten._softmax, aten._log_softmax]
    return dict(get_decompositions(norms))


def partition(joint: GraphModule, inputs: Any, **options: Any) -> tuple[GraphModule, GraphModule]:
    prepare_partition(joint)
    known = partitioners.get_default_op_list()
    ours = dataclasses.replace(
        known,
        view_ops=known.view_ops | ops_of("view"),
        recomputable_ops=known.recomputable_ops | ops_of(*_CHEAP),
        fusible_ops=known.fusible_ops | ops_of(*_CHEAP, *_FUSED),
    )
    # It takes no argument for this. Dynamo's lock keeps other compilations out meanwhile.
    with mock.patch.object(partitioners, "get_default_op_list", lambda: ours):
        forward, backward = partitioners.min_cut_rematerialization_partition(
            joint, inputs, **options
        )
    return forward, backward


def donated_inputs(backward: GraphModule) -> set[Node]:
    """The saved tensors that only this pass will read, and that no other of its inputs views."""
    context = torch._guards.TracingContext.try_get()
    positions = context and context.fw_metadata and context.fw_metadata.bw_donated_idxs
    viewers: dict[StorageWeakRef, list[tuple[int, Node]]] = {}
    for position, node in enumerate(backward.graph.find_nodes(op="placeholder")):
        for tensor in tensors_in(value_of(node)):
            if tensor.layout == torch.strided:
                storage = StorageWeakRef(tensor.untyped_storage())
                viewers.setdefault(storage, []).append((position, node))
    return {
        node
        for (position, node), *others in viewers.values()
        if position in (positions or ()) and not others
    }
