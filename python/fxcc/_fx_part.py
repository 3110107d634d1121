"""One compiled part of a model's graph, as the code between the parts calls it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node

from ._compiled import Compiled
from ._errors import ArgumentError, BadIndexError, Error
from ._fx_support import at_values, is_random, ops_of
from ._fx_text import Script, expression, value_of
from ._program import Tf32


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


def _allowed_tf32() -> Tf32:
    products = torch.backends.cuda.matmul.fp32_precision == "tf32"
    if torch.backends.cudnn.conv.fp32_precision == "tf32":
        return products or "convolutions"
    return "products" if products else False


def _may_use_tf32(node: Node) -> bool:
    return getattr(node.target, "overloadpacket", None) in ops_of("library call") and (
        value_of(node.all_input_nodes[0]).dtype == torch.float32
    )


class Part:
    def __init__(
        self,
        script: Script,
        members: Sequence[Node],
        compile_with: Callable[[Tf32], Compiled],
        donates: bool,
        place: torch.device,
        make_twin: Callable[[], Callable[..., Any]],
        on_giving_up: Callable[[Exception], None],
    ) -> None:
        """The twin is the same nodes in PyTorch. It takes over for good once the library fails."""
        self._compile_with, self._donates, self._place = compile_with, donates, place
        self._follows_flags = any(map(_may_use_tf32, members))
        tf32 = self._follows_flags and _allowed_tf32()
        self._compiled = {tf32: compile_with(tf32)}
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

    def __call__(self, args: list[Any]) -> Any:
        if self._twin:
            return self._twin(*args)
        backups = self._backups(args) if self._mutated else []
        try:
            return self._run(args)
        except BadIndexError:
            raise
        except Exception as error:
            has_launched = isinstance(error, Error) and error._is_from_launch
            may_have_begun = has_launched or isinstance(error, torch.OutOfMemoryError)
            if (may_have_begun and self._donates) or any(arg is None for arg in args):
                raise  # its inputs are used up
            if may_have_begun and self._mutated:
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

    def _run(self, args: list[Any]) -> Any:
        # Like eager's ops, a part reads the flags when it runs.
        tf32 = self._follows_flags and _allowed_tf32()
        compiled = self._compiled.get(tf32) or self._compiled.setdefault(
            tf32, self._compile_with(tf32)
        )
        seed = _draw_seed(self._place) if self._draws else None
        if not self._strides:
            is_gpu = self._place.type == "cuda"  # and no tensor says which
            with torch.cuda.device(self._place) if is_gpu else contextlib.nullcontext():
                return compiled._call(args, seed)
        if not self._restrides:
            try:
                return compiled._call(args, seed)
            except ArgumentError:
                # PyTorch's kernels do not always give the strides that tracing predicted.
                self._restrides = True
        args[:] = self._laid_out(args)
        return compiled._call(args, seed)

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
