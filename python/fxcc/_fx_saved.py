"""What a forward graph has been chosen to save: how it is laid out, copied and given away."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.multiprocessing.reductions import StorageWeakRef

from ._fx_support import calls_of, views_under
from ._fx_text import expression, tensors_in, value_of

aten = torch.ops.aten


def _shape(node: Node) -> tuple[Any, ...]:
    return tuple(expression(size) for tensor in tensors_in(value_of(node)) for size in tensor.shape)


def _is_row_major(node: Node, shape: tuple[Any, ...]) -> bool:
    image = value_of(node)
    return bool(
        _shape(node) == shape
        and image.is_contiguous()
        and not image.is_contiguous(memory_format=torch.channels_last)
    )


def _copy(node: Node, before: Node, memory_format: torch.memory_format) -> Node:
    with node.graph.inserting_before(before):
        copy = node.graph.call_function(
            aten.clone.default, (node,), {"memory_format": memory_format}
        )
    copy.meta = node.meta | {"val": value_of(node).clone(memory_format=memory_format)}
    return copy


def save_images_channels_last(forward: GraphModule, backward: GraphModule, results: int) -> None:
    """Between 16-bit convolutions both passes keep images so. The copies added here then vanish,
    where each saved image would have been transposed twice."""
    images = {
        _shape(operand)
        for node in calls_of(backward, aten.convolution_backward.default)
        for operand in node.args[:3]
        if value_of(operand).ndim == 4 and value_of(operand).itemsize == 2
    }
    output = forward.graph.output_node()
    returned = list(output.args[0])
    inputs = {node.name: node for node in backward.graph.find_nodes(op="placeholder")}
    viewers: dict[Node, list[int]] = {}
    for position, node in enumerate(returned):
        if isinstance(node, Node):
            viewers.setdefault(views_under(node)[-1], []).append(position)
    for owner, positions in viewers.items():
        views = [returned[position] for position in positions]
        if (
            owner.op != "call_function"
            or positions[0] < results
            or _shape(owner) not in images
            or not all(_is_row_major(x, _shape(owner)) for x in (owner, *views))
            or not all(view.name in inputs for view in views)
        ):
            continue
        saved = _copy(owner, owner.next, torch.channels_last)
        for position, view in zip(positions, views, strict=True):
            returned[position], given = saved, inputs[view.name]
            given.meta = given.meta | {"val": value_of(saved)}
            readers = list(given.users)
            image = _copy(given, min(readers), torch.contiguous_format)
            for reader in readers:
                reader.replace_input_with(given, image)
    output.args = (returned,)


def save_copies_of_mutated_inputs(
    forward: GraphModule, backward: GraphModule, results: int
) -> None:
    """The partitioner would recompute from such an input, which by then holds its new value."""
    writes, later = (calls_of(graph, aten.copy_.default) for graph in (forward, backward))
    mutated = {write.args[0].name for write in writes} - {write.args[0].name for write in later}
    output = forward.graph.output_node()
    returned = list(output.args[0])
    for position, node in enumerate(returned[results:], results):
        if views_under(node)[-1].name in mutated:
            before = min(writes) if node.op == "placeholder" else node.next
            returned[position] = _copy(node, before, torch.preserve_format)
    output.args = (returned,)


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
