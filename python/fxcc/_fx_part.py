"""One compiled part of a model's graph, as the code between the parts calls it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ._compiled import Compiled
from ._errors import ArgumentError, BadIndexError, Error, OutOfMemoryError
from ._fx_support import at_values
from ._fx_text import Script, expression, value_of


def _draw_seed(place: torch.device) -> int | None:
    """Advances the device's generator, so that manual_seed and checkpointing work as in eager."""
    if place.type == "cpu":
        return int(torch.empty((), dtype=torch.int64, device=place).random_())
    if torch.cuda.is_current_stream_capturing():
        return None  # a seed would be the same on every replay
    generator = torch.cuda.default_generators[place.index]
    offset = generator.get_offset()
    generator.set_offset(offset + 4)  # offsets are multiples of 4
    return hash((generator.initial_seed(), offset))


class Part:
    def __init__(
        self,
        script: Script,
        compiled: Compiled,
        place: torch.device,
        draws: bool,
        give_up: Callable[[Error], Callable[..., Any]],
    ) -> None:
        """`give_up` is told why the library refuses the part, and returns what replaces it."""
        self._compiled, self._place, self._draws, self._give_up = compiled, place, draws, give_up
        self._symbols = script.symbols
        self._strides = [tuple(map(expression, value_of(node).stride())) for node in script.inputs]
        self._strides_at: tuple[Sequence[int], list[tuple[int, ...]]] | None = None
        self._restrides = False
        self._replacement: Callable[..., Any] | None = None

    def __call__(self, args: Sequence[Any]) -> Any:
        if self._restrides:
            args = self._laid_out(args)
        if self._replacement:
            return self._replacement(*args)
        try:
            seed = _draw_seed(self._place) if self._draws else None
            if self._strides:
                return self._compiled(*args, seed=seed)
            is_gpu = self._place.type == "cuda"  # and no tensor says which
            with torch.cuda.device(self._place) if is_gpu else contextlib.nullcontext():
                return self._compiled(*args, seed=seed)
        except (BadIndexError, OutOfMemoryError):
            raise
        except Error as error:
            if type(error) is Error:  # it may have run in part
                raise
            # PyTorch's kernels do not always give the strides that tracing predicted.
            if isinstance(error, ArgumentError) and not self._restrides:
                self._restrides = True
            else:
                self._replacement = self._give_up(error)
        return self(args)

    def _laid_out(self, args: Sequence[Any]) -> list[Any]:
        tensors, numbers = args[: len(self._strides)], args[len(self._strides) :]
        known = self._strides_at
        if known is None or known[0] != numbers:
            values = dict(zip(self._symbols, numbers, strict=True))
            rows = [tuple(at_values(step, values) for step in row) for row in self._strides]
            known = self._strides_at = (numbers, rows)
        return [*map(_with_strides, tensors, known[1]), *numbers]


def _with_strides(tensor: torch.Tensor, strides: tuple[int, ...]) -> torch.Tensor:
    steps = list(zip(tensor.shape, tensor.stride(), strides, strict=True))
    if not tensor.numel() or all(size == 1 or found == wanted for size, found, wanted in steps):
        return tensor
    # Along a stride of zero, one element stands for all.
    sizes = [size if wanted else 1 for size, _, wanted in steps]
    copy = tensor.new_empty_strided(sizes, strides)
    return copy.copy_(tensor[tuple(map(slice, sizes))]).expand(tensor.shape)
