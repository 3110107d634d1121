"""A graph as a callable.

A call whose arguments look like the last one's only allocates and launches. Microseconds count on
that path, so it is written out in one function.
"""

from __future__ import annotations

import operator
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _native
from ._errors import ArgumentError, GraphWarning
from ._tensors import DTYPE_NUMBERS, Layout, current_gpu, current_stream

_KINDS = {"cuda": _native.CUDA, "emu": _native.EMU, "cpu": _native.CPU}
_ALIGNMENT = 16
_MOST_LAYOUTS = 1024


class _Lane:
    """The instance that serves one stream, and what it was last prepared for."""

    def __init__(self, instance: _native.Instance) -> None:
        self.instance = instance
        self.lock = threading.Lock()
        self.key: list[Any] | None = None
        self.layout: Layout


class Compiled:
    """What `fxcc.compile` returns. Threads may share one.

    It owns the kernels, so it must outlive any CUDA graph that has captured a call.
    """

    def __init__(
        self,
        text: str,
        *,
        device: str | None = None,
        schedule: str | None = None,
        name: str | None = None,
    ) -> None:
        if device is not None and device not in _KINDS:
            raise ArgumentError(f"{device!r} is not a device; use 'cuda', 'emu' or 'cpu'")
        self._kind = device
        self._program = _native.create_program(text, name, schedule)
        self.input_names, self._returns_tuple = _native.signature(self._program)
        self._devices: dict[int, _native.Device] = {}  # by GPU; -1 is the host
        self._lanes: dict[tuple[int, int], _Lane] = {}  # by GPU and stream
        self._layouts: dict[tuple[Any, ...], Layout] = {}
        self._warned: set[str] = set()
        self._pass_on_warnings()

    def __call__(self, *args: Any, seed: int | None = None) -> Any:
        """Runs the graph on PyTorch's current stream. Without `seed`, each call draws afresh."""
        key: list[Any] = []
        addresses = []
        tensor = None
        for arg in args:
            if isinstance(arg, Tensor):
                tensor, address, dtype = arg, arg.data_ptr(), arg.dtype
                is_lazy = arg.is_neg() or (dtype is torch.complex64 and arg.is_conj())
                key.append(
                    (dtype, arg.shape, arg.stride(), address % _ALIGNMENT, arg.device, is_lazy)
                )
                addresses.append(address)
            else:
                key.append(arg if type(arg) is int else self._integer(arg, len(key)))
                addresses.append(0)
        place = self._default_place() if tensor is None else tensor.device
        gpu, stream = -1, 0
        if place.type == "cuda" if tensor is None else tensor.is_cuda:  # `type` is slow to read
            gpu = place.index
            if gpu != current_gpu():
                with torch.cuda.device(gpu):
                    return self(*args, seed=seed)
            stream = current_stream(gpu)
        lane = self._lanes.get((gpu, stream)) or self._add_lane(place, gpu, stream)

        with lane.lock:
            if key != lane.key:
                self._prepare(lane, key, addresses, place)
            layout = lane.layout
            results = []
            for allocate, result in layout.slots:
                if allocate is None:
                    addresses.append(0)
                else:
                    result = allocate()
                    addresses.append(result.data_ptr())
                results.append(result)
            # PyTorch gives a freed block only to later work on the same stream.
            workspace = layout.workspace() if layout.workspace else None
            start = 0 if workspace is None else workspace.data_ptr()
            _native.launch(lane.instance, addresses, stream, start, seed)
            for position in layout.mutated:
                torch.autograd.graph.increment_version(args[position])
            if gpu < 0:
                _native.check(lane.instance, 0)

        if layout.views:
            layout.add_views(args, results)
        return tuple(results) if self._returns_tuple else results[0]

    def check(self) -> None:
        """Waits for each GPU used, and raises BadIndexError if a call since the last check met one.

        A call on host tensors raises it itself.
        """
        for (gpu, _), lane in list(self._lanes.items()):
            if gpu >= 0:
                # The lane's own stream may be gone, or its calls replayed on another.
                torch.cuda.synchronize(gpu)
                with lane.lock:
                    _native.check(lane.instance, current_stream(gpu))

    def _name(self, position: int) -> str:
        known = position < len(self.input_names)
        return f"the input '{self.input_names[position]}'" if known else f"argument {position}"

    def _integer(self, arg: Any, position: int) -> int:
        try:
            return operator.index(arg)
        except TypeError:
            raise ArgumentError(
                f"{self._name(position)} is of type {type(arg).__name__}; "
                "pass a tensor or an integer"
            ) from None

    def _default_place(self) -> torch.device:
        if self._kind == "cuda" or (self._kind is None and torch.cuda.is_available()):
            return torch.device("cuda", torch.cuda.current_device())
        return torch.device("cpu")

    def _kind_for(self, place: torch.device) -> str:
        kind = self._kind or ("cuda" if place.type == "cuda" else "cpu")
        wanted = "cuda" if kind == "cuda" else "cpu"
        if place.type != wanted:
            raise ArgumentError(
                f"the tensors are on {place}, but the device '{kind}' needs them on {wanted}; "
                "move them there"
            )
        return kind

    def _add_lane(self, place: torch.device, gpu: int, stream: int) -> _Lane:
        kind = _KINDS[self._kind_for(place)]
        if gpu not in self._devices:
            self._devices.setdefault(gpu, _native.open_device(kind, max(gpu, 0)))
        instance = _native.create_instance(self._program, self._devices[gpu])
        return self._lanes.setdefault((gpu, stream), _Lane(instance))

    def _value(self, position: int, traits: Any, address: int, place: torch.device) -> Any:
        if isinstance(traits, int):
            return traits
        dtype, sizes, strides, _, own_place, is_lazy = traits
        if dtype not in DTYPE_NUMBERS:
            fault = f"is {dtype}, which fxcc does not have; convert it"
        elif own_place != place:
            fault = f"is on {own_place}, but another is on {place}; move them to one device"
        elif is_lazy:
            fault = "is a conjugated or negated view; call .resolve_conj().resolve_neg() on it"
        else:
            return DTYPE_NUMBERS[dtype], sizes, strides, address
        raise ArgumentError(f"{self._name(position)} {fault}")

    def _prepare(
        self, lane: _Lane, key: list[Any], addresses: Sequence[int], place: torch.device
    ) -> None:
        lane.key = None
        self._kind_for(place)
        values = [self._value(i, traits, addresses[i], place) for i, traits in enumerate(key)]
        workspace = _native.prepare(lane.instance, values)
        description = (*_native.ports(lane.instance, len(key)), workspace, place)
        layout = self._layouts.get(description)
        if layout is None:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[description] = Layout(*description)
            self._pass_on_warnings()
        lane.layout, lane.key = layout, key

    def _pass_on_warnings(self) -> None:
        text = _native.warnings(self._program)
        if text and text not in self._warned:
            self._warned.add(text)
            warnings.warn(text.rstrip("\n"), GraphWarning, stacklevel=4)
