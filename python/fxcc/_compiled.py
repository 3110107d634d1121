"""A graph as a callable. It imports PyTorch only if the caller has."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._arrays import ArrayCalls
from ._native import repeat
from ._program import Inputs, Lane, Program, Source, Tf32

if TYPE_CHECKING:
    from ._tensor_calls import TensorCalls


class Compiled:
    """What `fxcc.compile` returns. Threads may share one.

    It owns the kernels, so it must outlive any CUDA graph that has captured a call.
    """

    # Whether a tensor may be a negated or conjugated view, which takes time to rule out.
    _meets_lazy_views = True
    # Above zero, a call allocates tensors of this many bytes only for as long as it needs them. It
    # then takes its arguments as a list, and puts None in place of those that it is past.
    _least_loan = 0

    def __init__(
        self,
        text: Source,
        *,
        device: str | None = None,
        schedule: str | None = None,
        name: str | None = None,
        tune: bool = False,
        donate: Inputs = (),
        constant: Inputs = (),
        deterministic: bool = False,
        tf32: Tf32 = False,
    ) -> None:
        self._program = Program(
            text, device, schedule, name, tune, donate, constant, deterministic, tf32
        )
        self.input_names = self._program.input_names
        self._returns_tuple = self._program.returns_tuple
        self._arrays = ArrayCalls(self._program)
        self._tensors: dict[None, TensorCalls] = {}  # a dict, so that racing threads agree on one
        self._recent = Lane(None)

    def __call__(self, *args: Any, seed: int | None = None) -> Any:
        """Runs the graph on PyTorch's current stream. Without `seed`, each call draws afresh."""
        return self._call(args, seed)

    def _call(self, args: Sequence[Any], seed: int | None) -> Any:
        lane = self._recent
        with lane.lock:
            results = repeat(lane.route, args, seed)
            layout = lane.layout
        if results is None:
            results = self._run(args, seed)
        elif layout.needs_finish:
            results = layout.finish(args, results)
        return results if self._returns_tuple or len(results) != 1 else results[0]

    def _run(self, args: Sequence[Any], seed: int | None) -> tuple[Any, ...]:
        torch = sys.modules.get("torch")
        kinds = {type(arg) for arg in args if hasattr(arg, "__dlpack__")}
        if not torch or (kinds and not any(issubclass(kind, torch.Tensor) for kind in kinds)):
            return self._arrays.run(tuple(args), seed)
        if not self._tensors:
            from ._tensor_calls import TensorCalls

            self._tensors.setdefault(
                None, TensorCalls(self._program, self._meets_lazy_views, self._least_loan)
            )
        results, self._recent = self._tensors[None].run(args, seed)
        return results

    def reset(self) -> None:
        """Gives an export's state, such as a KV cache, its first values again."""
        self._arrays.reset()
        if self._tensors:
            self._tensors[None].reset()

    def check(self) -> None:
        """Waits for each GPU used, and raises BadIndexError if a call since the last check met one.

        A call on host tensors, or on arrays that are not PyTorch's, raises it itself.
        """
        if self._tensors:
            self._tensors[None].check()
