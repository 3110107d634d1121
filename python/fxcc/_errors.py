"""The library's statuses as exceptions. Each message is a diagnostic, ready to print."""

from typing import NoReturn


class Error(RuntimeError):
    """The base of fxcc's exceptions. It is raised itself for a failure at run time."""

    _is_from_launch = False  # if so, inputs may have been changed in part


class GraphError(Error):
    """The graph is malformed or contradicts itself."""


class UnsupportedError(Error):
    """The graph is sound, but fxcc cannot compile it."""


class ArgumentError(Error, ValueError):
    """An argument is not what the graph declares."""


class UnavailableError(Error):
    """The driver, NVRTC or another library or tool is missing."""


class OutOfMemoryError(Error, MemoryError):
    """fxcc's own allocation failed. For outputs and workspace, PyTorch raises its own error."""


class BadIndexError(Error, IndexError):
    """The data held an index out of range."""


class GraphWarning(UserWarning):
    """The graph compiles, but something in it deserves a look."""


class FallbackWarning(UserWarning):
    """A part of a model that the backend meant to compile runs in PyTorch instead."""


_BY_STATUS: dict[int, type[Error]] = {
    1: GraphError,
    2: UnsupportedError,
    3: ArgumentError,
    4: UnavailableError,
    5: OutOfMemoryError,
    7: BadIndexError,
}


def raise_for(status: int, message: bytes, is_from_launch: int) -> NoReturn:
    """The extension calls this with an fxcc_status."""
    text = message.decode(errors="replace").rstrip("\n").removeprefix("error: ")
    error = _BY_STATUS.get(status, Error)(text)
    # A launch checks its arguments before it starts anything.
    error._is_from_launch = bool(is_from_launch) and not isinstance(error, ArgumentError)
    try:
        raise error
    finally:
        del error  # a cycle through this frame would keep the callers' tensors alive
