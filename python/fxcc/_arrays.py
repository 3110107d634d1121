"""A call on the arrays of any framework that speaks DLPack. It needs no PyTorch."""

from __future__ import annotations

import contextlib
import math
from typing import Any, NamedTuple

from . import _native
from ._errors import UnavailableError
from ._program import HOST, Lane, Port, Program, as_ports

_DLPACK_HOST, _DLPACK_CUDA = 1, 2
_DEFAULT_STREAM = 1  # as __dlpack__ names it


class _Memory(NamedTuple):
    owner: object  # keeps it
    address: int
    is_writable: bool = True


class Array:
    """A finished result. Pass it to your framework's `from_dlpack`, or to another call."""

    def __init__(self, port: Port, memory: _Memory, gpu: int) -> None:
        self.shape = port.sizes
        self.dtype = _native.dtype_name(port.dtype)
        self._port, self._memory, self._gpu = port, memory, gpu

    def __repr__(self) -> str:
        return f"<fxcc.Array {self.dtype}{list(self.shape)} on {_place(self._gpu)}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_DLPACK_HOST, 0) if self._gpu == HOST else (_DLPACK_CUDA, self._gpu)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        place, port, memory = self.__dlpack_device__(), self._port, self._memory
        if copy or dl_device not in (None, place):
            raise BufferError("an fxcc.Array is lent where it is; copy it after from_dlpack")
        return _native.lend(
            memory.owner,
            port.dtype,
            port.sizes,
            port.strides,
            memory.address + port.offset * _native.dtype_size(port.dtype),
            memory.is_writable,
            place,
            max_version is not None and max_version[0] >= 1,
        )


def _place(gpu: int) -> str:
    return "cpu" if gpu == HOST else f"cuda:{gpu}"


def _capsule(array: Any, gpu: int) -> Any:
    """On a GPU, the lender orders its own work before the default stream's."""
    options = {} if gpu == HOST else {"stream": _DEFAULT_STREAM}
    try:
        return array.__dlpack__(**options, max_version=(1, 3))
    except TypeError:
        return array.__dlpack__(**options)


class ArrayCalls:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._lanes: dict[int, Lane] = {}

    def run(self, args: tuple[Any, ...], seed: int | None) -> tuple[Any, ...]:
        gpu = self._gpu_of(args)
        device = self._program.device(_place(gpu), gpu)
        lane = self._lanes.get(gpu) or self._lanes.setdefault(
            gpu, self._program.new_lane(_place(gpu), gpu)
        )
        borrowed = [self._borrow(arg, position, gpu) for position, arg in enumerate(args)]
        given = [memory for _, memory in borrowed]
        with lane.lock:
            workspace_bytes = _native.prepare(lane.instance, [value for value, _ in borrowed])
            inputs, outputs = map(as_ports, _native.ports(lane.instance, len(args)))
            self._program.pass_on_warnings()
            for position, port in enumerate(inputs):
                if isinstance(port, Port) and port.is_mutated and not given[position].is_writable:
                    raise self._program.fault(position, "is read-only, but the graph writes it")
            made = [
                _Memory(
                    *_native.allocate(
                        device, port.storage_elements * _native.dtype_size(port.dtype)
                    )
                )
                if isinstance(port, Port) and port.owner_output == position
                else _Memory(None, 0)
                for position, port in enumerate(outputs)
            ]
            workspace = _native.allocate(device, workspace_bytes) if workspace_bytes else (None, 0)
            addresses = [memory.address for memory in given + made]
            _native.launch(lane.instance, addresses, 0, workspace[1], seed, True)

        def result(port: Port) -> Array:
            if port.owner_input < 0:
                return Array(port, made[port.owner_output], gpu)
            relative = port._replace(offset=port.offset - inputs[port.owner_input].offset)
            return Array(relative, given[port.owner_input], gpu)

        return tuple(result(port) if isinstance(port, Port) else port for port in outputs)

    def reset(self) -> None:
        for lane in list(self._lanes.values()):
            with lane.lock:
                _native.reset(lane.instance, 0)

    def _gpu_of(self, args: tuple[Any, ...]) -> int:
        found = None
        for position, arg in enumerate(args):
            if not hasattr(arg, "__dlpack__"):
                continue
            kind, number = arg.__dlpack_device__()
            if kind not in (_DLPACK_HOST, _DLPACK_CUDA):
                fault = f"is on DLPack's device type {int(kind)}; move it to the CPU or a CUDA GPU"
                raise self._program.fault(position, fault)
            gpu = HOST if kind == _DLPACK_HOST else number
            if found not in (None, gpu):
                fault = f"is on {_place(gpu)}, unlike those before it; move them to one device"
                raise self._program.fault(position, fault)
            found = gpu
        return self._default_gpu() if found is None else found

    def _default_gpu(self) -> int:
        if self._program.kind is None:
            with contextlib.suppress(UnavailableError):
                self._program.device("cuda", 0)
                return 0
        return 0 if self._program.kind == "cuda" else HOST

    def _borrow(self, arg: Any, position: int, gpu: int) -> tuple[Any, _Memory]:
        if not hasattr(arg, "__dlpack__"):
            return self._program.integer(arg, position), _Memory(None, 0)
        capsule = _capsule(arg, gpu)
        dtype, sizes, strides, address, is_writable = _native.borrow(capsule)
        if dtype < 0:
            fault = (
                f"is {getattr(arg, 'dtype', 'of a dtype')}, which fxcc does not have; convert it"
            )
            raise self._program.fault(position, fault)
        if strides is None:
            strides = tuple(math.prod(sizes[dim + 1 :]) for dim in range(len(sizes)))
        return (dtype, sizes, strides, address), _Memory(capsule, address, is_writable)
