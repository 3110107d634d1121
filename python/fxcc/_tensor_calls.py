"""A call on PyTorch's tensors, the long way. It leaves a route for calls that look like it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _native
from ._program import HOST, Lane, Program
from ._tensors import DTYPE_NUMBERS, Layout, current_gpu, current_stream

_ALIGNMENT = 16
_MOST_LAYOUTS = 1024
_EXCHANGE = getattr(Tensor, "__dlpack_c_exchange_api__", None)


def _lazy_tests(dtype: torch.dtype) -> tuple[Any, ...]:
    return (Tensor.is_neg, Tensor.is_conj) if dtype.is_complex else (Tensor.is_neg,)


class TensorCalls:
    def __init__(self, program: Program, meets_lazy_views: bool, least_loan: int) -> None:
        self._program, self._meets_lazy_views = program, meets_lazy_views
        self._least_loan = least_loan
        self._lanes: dict[tuple[int, int], Lane] = {}  # by GPU and stream
        self._layouts: dict[tuple[Any, ...], Layout] = {}

    def run(self, args: Sequence[Any], seed: int | None) -> tuple[tuple[Any, ...], Lane]:
        if not self._least_loan:
            args = [
                arg if isinstance(arg, Tensor) else self._adopt(arg, i)
                for i, arg in enumerate(args)
            ]
        place = next((arg.device for arg in reversed(args) if isinstance(arg, Tensor)), None)
        place = place or self._default_place()
        gpu, stream = HOST, 0
        if place.type == "cuda":
            gpu = place.index
            if gpu != current_gpu():
                with torch.cuda.device(gpu):
                    return self.run(args, seed)
            stream = current_stream(gpu)
        # An instance has its own state, which calls on other streams must see too.
        served = (gpu, 0 if self._program.has_state else stream)
        lane = self._lanes.get(served) or self._lanes.setdefault(
            served, self._program.new_lane(str(place), gpu, self._least_loan)
        )
        addresses = [0 if isinstance(arg, int) else arg.data_ptr() for arg in args]
        key = [
            arg if isinstance(arg, int) else self._traits(arg, address)
            for arg, address in zip(args, addresses, strict=True)
        ]
        with lane.lock:
            if key != lane.key:
                lane.key = lane.route = None
                lane.layout = self._prepare(lane, key, addresses, place)
                lane.key, lane.route = key, self._route(lane, tuple(args), gpu, stream)
            layout = lane.layout
            # PyTorch gives a freed block only to later work on the same stream.
            workspace = layout.workspace() if layout.workspace else None
            how = stream, 0 if workspace is None else workspace.data_ptr(), seed, gpu == HOST
            if self._least_loan:
                addresses += [0] * len(layout.slots)
                lending = args, tuple(layout.slots), layout.allocate
                results = _native.launch(lane.instance, addresses, *how, lending)
            else:
                results = [allocate() if allocate else result for allocate, result in layout.slots]
                addresses += [x.data_ptr() if isinstance(x, Tensor) else 0 for x in results]
                _native.launch(lane.instance, addresses, *how)
        return layout.finish(args, results), lane

    def reset(self) -> None:
        for (gpu, _), lane in list(self._lanes.items()):
            with lane.lock:
                _native.reset(lane.instance, 0 if gpu == HOST else current_stream(gpu))

    def check(self) -> None:
        for (gpu, _), lane in list(self._lanes.items()):
            if gpu != HOST:
                # The lane's own stream may be gone, or its calls replayed on another.
                torch.cuda.synchronize(gpu)
                with lane.lock:
                    _native.check(lane.instance, current_stream(gpu))

    def _adopt(self, arg: Any, position: int) -> Any:
        if hasattr(arg, "__dlpack__"):
            return torch.from_dlpack(arg)
        return self._program.integer(arg, position)

    def _default_place(self) -> torch.device:
        kind = self._program.kind
        if kind == "cuda" or (kind is None and torch.cuda.is_available()):
            return torch.device("cuda", torch.cuda.current_device())
        return torch.device("cpu")

    @staticmethod
    def _traits(arg: Tensor, address: int) -> tuple[Any, ...]:
        is_lazy = arg.is_neg() or arg.is_conj()
        return arg.dtype, arg.shape, arg.stride(), address % _ALIGNMENT, arg.device, is_lazy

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
        raise self._program.fault(position, fault)

    def _prepare(
        self, lane: Lane, key: list[Any], addresses: list[int], place: torch.device
    ) -> Layout:
        self._program.kind_for(str(place))
        values = [self._value(i, traits, addresses[i], place) for i, traits in enumerate(key)]
        workspace = _native.prepare(lane.instance, values)
        description = (*_native.ports(lane.instance, len(key)), workspace, place)
        layout = self._layouts.get(description)
        if layout is None:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[description] = Layout(*description)
            self._program.pass_on_warnings()
        return layout

    def _route(
        self, lane: Lane, args: tuple[Any, ...], gpu: int, stream: int
    ) -> _native.Route | None:
        questions = tuple(
            _lazy_tests(arg.dtype) if self._meets_lazy_views and isinstance(arg, Tensor) else ()
            for arg in args
        )
        return _native.create_route(
            lane.instance,
            _EXCHANGE,
            Tensor,
            questions,
            tuple(lane.layout.slots),
            lane.layout.allocate if self._least_loan else None,
            lane.layout.workspace,
            gpu,
            stream,
            current_gpu,
            current_stream,
            args,
        )
