"""Replays a compiled graph as a CUDA graph, through the trees that Inductor's modes use too."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends import cudagraphs
from torch._inductor import cudagraph_trees, cudagraph_utils, utils
from torch.fx import GraphModule

from ._fx_split import place_of
from ._fx_text import tensors_in, value_of

Boxed = Callable[[list[Any]], Any]


def _obstacle(module: GraphModule, place: torch.device) -> str | None:
    for node in module.graph.nodes:
        if node.op == "get_attr" and not tensors_in(value_of(node)):
            return "it has control flow"
        for tensor in tensors_in(value_of(node)):
            if tensor.device != place:
                return f"'{node.name}' is on {tensor.device}"
    node = utils.get_first_incompatible_cudagraph_node(module)
    return f"'{node.name}' waits for the GPU" if node else None


class Replays:
    """For the forward and backward graphs of one function."""

    def __init__(self) -> None:
        self._gpu: int | None = None  # set if the forward is replayed

    def wrap(self, run: Boxed, kind: str, module: GraphModule, inputs: Sequence[Any]) -> Boxed:
        place = place_of(module.graph)
        if self._gpu is None and (kind == "backward" or place.type != "cuda"):
            return run
        if why := _obstacle(module, place):
            warnings.warn(f"the {kind} graph is not replayed as a CUDA graph: {why}", stacklevel=2)
            return self._uncaptured_backward(run) if kind == "backward" else run
        self._gpu = place.index
        if kind == "backward":
            static = range(utils.count_tangents(module))  # which counts what comes before them
        else:
            static = torch._guards.TracingContext.get().fw_metadata.static_input_indices
        replay: Boxed = cudagraph_trees.cudagraphify_impl(
            run,
            # It records once for each value of those that are plain integers here.
            [0 if isinstance(value, torch.SymInt) else value for value in inputs],
            static,
            device_index=self._gpu,
            is_backward=kind == "backward",
            is_inference=kind == "inference",
            stack_traces=cudagraphs.get_stack_traces(module),
            placeholders=tuple(cudagraph_utils.get_placeholder_info(module.graph)),
            mutated_input_idxs=tuple(cudagraphs.find_input_mutations(module.graph)),
        )
        return replay

    def _uncaptured_backward(self, run: Boxed) -> Boxed:
        def backward(args: list[Any]) -> Any:
            if trees := cudagraph_trees.get_manager(self._gpu, create_if_none_exists=False):
                trees.set_to_running_backward()
            return run(args)

        return backward
