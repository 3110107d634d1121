"""Compiles PyTorch's FX graphs, printed or exported, into CUDA kernels, and runs them."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from . import _native
from ._arrays import Array
from ._compiled import Compiled
from ._errors import (
    ArgumentError,
    BadIndexError,
    Error,
    FallbackWarning,
    GraphError,
    GraphWarning,
    OutOfMemoryError,
    UnavailableError,
    UnsupportedError,
)
from ._program import Inputs, Source, Tf32

if TYPE_CHECKING:
    from torch.export import ExportedProgram

__all__ = [
    "ArgumentError",
    "Array",
    "BadIndexError",
    "Compiled",
    "Error",
    "FallbackWarning",
    "GraphError",
    "GraphWarning",
    "OutOfMemoryError",
    "UnavailableError",
    "UnsupportedError",
    "compile",
]
__version__ = _native.version()


def compile(
    text: Source | ExportedProgram,
    *,
    device: str | None = None,
    schedule: str | None = None,
    name: str | None = None,
    tune: bool = False,
    donate: Inputs = (),
    constant: Inputs = (),
    deterministic: bool = False,
    tf32: Tf32 = False,
) -> Compiled:
    """Reads a graph. Its kernels are compiled by the first call, when the sizes are known.

    `text` is a graph's text, the bytes of an archive or a bundle, the path of any of those, or an
    ExportedProgram. `device` is "cuda", "emu" or "cpu"; without it, the tensors of each call
    decide. `schedule` overrides each kernel's schedule where it applies. `name` is what diagnostics
    call the text. With `tune`, compiling for a GPU times other schedules there.
    `donate` lists inputs that a call may overwrite, and `constant` those whose values never change,
    by name or by position. With `deterministic`, a call raises UnsupportedError if a node would not
    repeat bit for bit. `tf32` allows TF32 in float32 "products", "convolutions", or (True) both.
    """
    kind: type[Any] = Compiled
    export = sys.modules.get("torch.export")
    if export and isinstance(text, export.ExportedProgram):
        from ._exported import Exported

        kind = Exported
    compiled: Compiled = kind(
        text,
        device=device,
        schedule=schedule,
        name=name,
        tune=tune,
        donate=donate,
        constant=constant,
        deterministic=deterministic,
        tf32=tf32,
    )
    return compiled
