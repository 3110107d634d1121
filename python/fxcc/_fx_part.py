"""One compiled part of a model's graph, as the code between the parts calls it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node

from ._compiled import Compiled
from ._errors import ArgumentError, BadIndexError, Error
from ._fx_support import at_values, is_random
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
        members: Sequence[Node],
        compiled: Compiled,
        place: torch.device,
        make_twin: Callable[[], Callable[..., Any]],
        on_giving_up: Callable[[Exception], None],
    ) -> None:
        """The twin is the same nodes in PyTorch. It takes over for good once the library fails."""
        self._compiled, self._place = compiled, place
        self._make_twin, self._on_giving_up = make_twin, on_giving_up
        self._draws = any(map(is_random, members))
        written = {node.args[0] for node in members if node.target is torch.ops.aten.copy_.default}
        self._mutated = [i for i, node in enumerate(script.inputs) if node in written]
        self._proven: set[tuple[int, ...]] = set()
        self._symbols = script.symbols
        self._strides = [tuple(map(expression, value_of(node).stride())) for node in script.inputs]
        self._strides_at: tuple[Sequence[int], list[tuple[int, ...]]] | None = None
        self._restrides = False
        self._twin: Callable[..., Any] | None = None

    def __call__(self, args: Sequence[Any]) -> Any:
        if self._twin:
            return self._twin(*args)
        backups = self._backups(args) if self._mutated else []
        try:
            return self._run(args)
        except BadIndexError:
            raise
        except Exception as error:
            if isinstance(error, Error) and error._is_from_launch and self._mutated:
                if not backups:
                    raise
                for position, backup in zip(self._mutated, backups, strict=True):
                    args[position].detach().copy_(backup)
            # If the fault is the caller's or the device's, the twin raises and nothing changes.
            twin = self._make_twin()
            results = twin(*args)
            self._twin = twin
            self._on_giving_up(error)
            return results

    def _run(self, args: Sequence[Any]) -> Any:
        seed = _draw_seed(self._place) if self._draws else None
        if not self._strides:
            is_gpu = self._place.type == "cuda"  # and no tensor says which
            with torch.cuda.device(self._place) if is_gpu else contextlib.nullcontext():
                return self._compiled(*args, seed=seed)
        if not self._restrides:
            try:
                return self._compiled(*args, seed=seed)
            except ArgumentError:
                # PyTorch's kernels do not always give the strides that tracing predicted.
                self._restrides = True
        return self._compiled(*self._laid_out(args), seed=seed)

    def _backups(self, args: Sequence[Any]) -> list[torch.Tensor]:
        """Copies of the inputs that a launch changes, in case it is refused halfway.

        A refusal depends on the sizes, so only the first call at each magnitude pays for them.
        """
        magnitudes = tuple(size.bit_length() for size in args[len(self._strides) :])
        if magnitudes in self._proven:
            return []
        self._proven.add(magnitudes)
        if self._place.type == "cuda" and torch.cuda.is_current_stream_capturing():
            return []
        try:
            return [args[position].detach().clone() for position in self._mutated]
        except torch.OutOfMemoryError:
            return []

    def _laid_out(self, args: Sequence[Any]) -> list[Any]:
        tensors, numbers = args[: len(self._strides)], args[len(self._strides) :]
        known = self._strides_at
        if known is None or known[0] != numbers:
            values = dict(zip(self._symbols, numbers, strict=True))
            rows = [tuple(at_values(step, values) for step in row) for row in self._strides]
            known = self._strides_at = (numbers, rows)
        laid_out = [*map(_with_strides, tensors, known[1]), *numbers]
        for position in self._mutated:  # a write to a copy would be lost
            laid_out[position] = args[position]
        return laid_out


def _with_strides(tensor: torch.Tensor, strides: tuple[int, ...]) -> torch.Tensor:
    steps = list(zip(tensor.shape, tensor.stride(), strides, strict=True))
    if not tensor.numel() or all(size == 1 or found == wanted for size, found, wanted in steps):
        return tensor
    # Along a stride of zero, one element stands for all.
    sizes = [size if wanted else 1 for size, _, wanted in steps]
    copy = tensor.new_empty_strided(sizes, strides)
    return copy.copy_(tensor[tuple(map(slice, sizes))]).expand(tensor.shape)
