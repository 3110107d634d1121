"""What calls on PyTorch's tensors and calls on other arrays share."""

from __future__ import annotations

import operator
import os
import sys
import threading
import warnings
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from . import _native
from ._errors import ArgumentError, GraphWarning

HOST = -1  # in place of a GPU's number
Inputs = Iterable[str | int]  # by name or by position
Source = str | bytes | os.PathLike[str]
Tf32 = bool | Literal["products", "convolutions"]
_TF32 = (False, True, "products", "convolutions")  # as fxcc_tf32 numbers them
_KINDS = {"cuda": _native.CUDA, "emu": _native.EMU, "cpu": _native.CPU}


class Port(NamedTuple):
    """An fxcc_port that is a tensor."""

    dtype: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    storage_elements: int
    owner_input: int
    owner_output: int
    is_mutated: bool

    def spans_storage(self) -> bool:
        last = sum((size - 1) * step for size, step in zip(self.sizes, self.strides, strict=True))
        return self.offset == 0 and self.storage_elements == (0 if 0 in self.sizes else last + 1)


def as_ports(described: tuple[Any, ...]) -> list[Any]:
    """Numbers and None stand for themselves."""
    return [Port(*port) if isinstance(port, tuple) else port for port in described]


class Lane:
    """The instance that serves one stream, and what it was last prepared for."""

    def __init__(self, instance: Any) -> None:
        self.instance = instance
        self.lock = threading.Lock()
        self.key: list[Any] | None = None
        self.layout: Any = None
        self.route: _native.Route | None = None


def _listed(inputs: Inputs) -> str | None:
    return (inputs if isinstance(inputs, str) else ",".join(map(str, inputs))) or None


class Program:
    def __init__(
        self,
        text: Source,
        kind: str | None,
        schedule: str | None,
        name: str | None,
        tune: bool,
        donate: Inputs = (),
        constant: Inputs = (),
        deterministic: bool = False,
        tf32: Tf32 = False,
    ) -> None:
        if kind is not None and kind not in _KINDS:
            raise ArgumentError(f"{kind!r} is not a device; use 'cuda', 'emu' or 'cpu'")
        if tf32 not in _TF32:
            raise ArgumentError(f"tf32 is True, False, 'products' or 'convolutions', not {tf32!r}")
        self.kind = kind
        is_path = isinstance(text, os.PathLike) or (
            isinstance(text, str) and "\n" not in text and os.path.isfile(text)
        )
        # The library borrows an archive's or a bundle's weights.
        self._source = os.fsencode(text) if is_path or isinstance(text, os.PathLike) else text
        self._handle = _native.create_program(
            self._source,
            name,
            schedule,
            tune,
            _listed(donate),
            _listed(constant),
            deterministic,
            _TF32.index(tf32),
            is_path,
        )
        self.input_names, self.returns_tuple, self.has_state = _native.signature(self._handle)
        self._devices: dict[int, _native.Device] = {}
        self._warned: set[str] = set()
        self.pass_on_warnings()

    def kind_for(self, place: str) -> str:
        """`place` is where the tensors are, as PyTorch names it."""
        is_gpu = place.startswith("cuda")
        kind = self.kind or ("cuda" if is_gpu else "cpu")
        wanted = "cuda" if kind == "cuda" else "cpu"
        if place.partition(":")[0] != wanted:
            raise ArgumentError(
                f"the tensors are on {place}, but the device '{kind}' needs them on {wanted}; "
                "move them there"
            )
        return kind

    def device(self, place: str, gpu: int) -> _native.Device:
        kind = _KINDS[self.kind_for(place)]
        if gpu not in self._devices:
            self._devices.setdefault(gpu, _native.open_device(kind, max(gpu, 0)))
        return self._devices[gpu]

    def new_lane(self, place: str, gpu: int, least_loan: int = 0) -> Lane:
        return Lane(_native.create_instance(self._handle, self.device(place, gpu), least_loan))

    def fault(self, position: int, what: str) -> ArgumentError:
        known = position < len(self.input_names)
        name = f"the input '{self.input_names[position]}'" if known else f"argument {position}"
        return ArgumentError(f"{name} {what}")

    def integer(self, arg: Any, position: int) -> int:
        try:
            return operator.index(arg)
        except TypeError:
            what = f"is of type {type(arg).__name__}; pass a tensor or an integer"
            raise self.fault(position, what) from None

    def pass_on_warnings(self) -> None:
        text = _native.warnings(self._handle)
        if not text or text in self._warned:
            return
        self._warned.add(text)
        level = 1
        while os.path.dirname(sys._getframe(level).f_code.co_filename) == os.path.dirname(__file__):
            level += 1
        warnings.warn(text.rstrip("\n"), GraphWarning, stacklevel=level + 1)
