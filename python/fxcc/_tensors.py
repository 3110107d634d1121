"""PyTorch's side of a call: its dtypes, its streams, and the tensors that hold the results."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from . import _native
from ._program import Port, as_ports

_BY_NAME = {
    "b8": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "f8e4m3fn": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "c64": torch.complex64,
    "u16": torch.uint16,
    "u32": torch.uint32,
    "u64": torch.uint64,
    "f8e8m0fnu": torch.float8_e8m0fnu,
}
DTYPES = [
    _BY_NAME[name or ""]
    for name in itertools.takewhile(bool, map(_native.dtype_name, itertools.count()))
]
DTYPE_NAMES = {dtype: name for name, dtype in _BY_NAME.items()}
DTYPE_NUMBERS = {dtype: number for number, dtype in enumerate(DTYPES)}

# The public forms of these cost more than the launch itself, so each is only the fallback for the
# private one that Inductor's generated code calls.
current_stream: Callable[[int], int] = getattr(
    torch._C, "_cuda_getCurrentRawStream", lambda gpu: torch.cuda.current_stream(gpu).cuda_stream
)
current_gpu: Callable[[], int] = getattr(torch._C, "_cuda_getDevice", torch.cuda.current_device)


def _empty_strided(place: torch.device) -> Callable[..., torch.Tensor]:
    """Takes sizes, strides and a dtype. For a GPU, it must be called while that GPU is current."""
    guards = getattr(getattr(torch._C, "_dynamo", None), "guards", None)
    return getattr(guards, f"_empty_strided_{place.type}", None) or (
        lambda sizes, strides, dtype: torch.empty_strided(sizes, strides, dtype=dtype, device=place)
    )


class View(NamedTuple):
    """An output that is another look at the storage of an input or an output."""

    position: int
    of_input: bool
    source: int
    geometry: tuple[tuple[int, ...], tuple[int, ...], int] | None  # None: the source itself


class Layout:
    """How to make the results of a call, for the sizes to which an instance is prepared."""

    def __init__(
        self,
        input_ports: tuple[Any, ...],
        output_ports: tuple[Any, ...],
        workspace: int,
        place: torch.device,
    ) -> None:
        inputs, outputs = as_ports(input_ports), as_ports(output_ports)
        self.mutated = [
            i for i, port in enumerate(inputs) if isinstance(port, Port) and port.is_mutated
        ]
        empty = self._empty = _empty_strided(place)
        self.allocate = lambda size: empty((size,), (1,), torch.uint8)
        self.workspace = partial(empty, (workspace,), (1,), torch.uint8) if workspace else None
        # For each output: what allocates its storage if it owns one, and else what stands for it.
        self.slots: list[tuple[Callable[[], torch.Tensor] | None, Any]] = []
        self.views: list[View] = []
        for position, port in enumerate(outputs):
            if not isinstance(port, Port):
                self.slots.append((None, port))
            elif port.owner_output == position:
                self._add_owner(position, port)
            else:
                self.slots.append((None, None))
                self._add_view(position, port, inputs)
        self.needs_finish = bool(self.mutated or self.views)

    def _add_owner(self, position: int, port: Port) -> None:
        shape = (port.sizes, port.strides)
        if not port.spans_storage():
            self.views.append(View(position, False, position, (*shape, port.offset)))
            shape = ((port.storage_elements,), (1,))
        self.slots.append((partial(self._empty, *shape, DTYPES[port.dtype]), None))

    def _add_view(self, position: int, port: Port, inputs: list[Any]) -> None:
        geometry = (port.sizes, port.strides, port.offset)
        if port.owner_input < 0:
            self.views.append(View(position, False, port.owner_output, geometry))
            return
        owner = inputs[port.owner_input]
        is_same = geometry == (owner.sizes, owner.strides, owner.offset)
        relative = (port.sizes, port.strides, port.offset - owner.offset)
        self.views.append(View(position, True, port.owner_input, None if is_same else relative))

    def finish(self, args: Sequence[Any], launched: Sequence[Any]) -> tuple[Any, ...]:
        """Tells autograd of the mutations, and adds the views."""
        torch.autograd.graph.increment_version([args[position] for position in self.mutated])
        results = list(launched)
        for position, of_input, source, geometry in self.views:
            base = args[source] if of_input else results[source]
            if geometry is None:
                results[position] = base
                continue
            sizes, strides, offset = geometry
            start = base.storage_offset() if of_input else 0
            results[position] = base.detach().as_strided(sizes, strides, start + offset)
        return tuple(results)
