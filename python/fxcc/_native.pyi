from collections.abc import Sequence
from typing import Any, NewType

Program = NewType("Program", object)
Device = NewType("Device", object)
Instance = NewType("Instance", object)
Route = NewType("Route", object)

CUDA: int
EMU: int
CPU: int

def list_ops() -> str: ...
def version() -> str: ...
def dtype_name(dtype: int, /) -> str | None: ...
def create_program(
    text: str | bytes,
    name: str | None,
    schedule: str | None,
    tune: bool,
    donated: str | None = None,
    constant: str | None = None,
    deterministic: bool = False,
    tf32: int = 0,
    is_path: bool = False,
    /,
) -> Program: ...
def signature(program: Program, /) -> tuple[tuple[str, ...], bool, bool]: ...
def warnings(program: Program, /) -> str: ...
def open_device(kind: int, gpu: int, /) -> Device: ...
def create_instance(program: Program, device: Device, least_loan: int = 0, /) -> Instance: ...
def prepare(instance: Instance, values: list[Any], /) -> int: ...
def ports(instance: Instance, input_count: int, /) -> tuple[tuple[Any, ...], tuple[Any, ...]]: ...
def launch(
    instance: Instance,
    addresses: list[int],
    stream: int,
    workspace: int,
    seed: int | None,
    checks: bool,
    lending: tuple[Any, ...] = ...,
    /,
) -> Any: ...
def reset(instance: Instance, stream: int, /) -> None: ...
def check(instance: Instance, stream: int, /) -> None: ...
def create_route(
    instance: Instance,
    exchange: object,
    tensor_type: type,
    questions: tuple[tuple[Any, ...], ...],
    slots: tuple[Any, ...],
    allocate: object,
    workspace: object,
    gpu: int,
    stream: int,
    current_gpu: object,
    current_stream: object,
    example: tuple[Any, ...],
    /,
) -> Route | None: ...
def repeat(
    route: Route | None, args: Sequence[Any], seed: int | None, /
) -> tuple[Any, ...] | None: ...
def borrow(
    capsule: object, /
) -> tuple[int, tuple[int, ...], tuple[int, ...] | None, int, bool]: ...
def lend(
    owner: object,
    dtype: int,
    sizes: tuple[int, ...],
    strides: tuple[int, ...],
    address: int,
    is_writable: bool,
    place: tuple[int, int],
    is_versioned: bool,
    /,
) -> object: ...
def allocate(device: Device, size: int, /) -> tuple[object, int]: ...
def dtype_size(dtype: int, /) -> int: ...
