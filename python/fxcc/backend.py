"""A backend for torch.compile: `torch.compile(model, backend="fxcc")`."""

from __future__ import annotations

import collections
import dataclasses
import functools
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import min_cut_rematerialization_partition
from torch._dynamo.backends.common import aot_autograd

from ._compiled import Compiled
from ._errors import ArgumentError, Error, FallbackWarning
from ._fx_part import Part
from ._fx_split import Split, place_of
from ._fx_support import cause_of, decompositions
from ._fx_text import Script, op_name

__all__ = ["Backend", "Fallback", "GraphReport", "default"]


@dataclasses.dataclass(frozen=True)
class Fallback:
    """Something that runs in PyTorch: a node, or a whole part that the library then refused."""

    node: str
    op: str
    reason: str


@dataclasses.dataclass
class GraphReport:
    """What became of one graph. `parts` holds the text of each part, which the command reads."""

    kind: str  # "inference", "forward" or "backward"
    parts: list[str] = dataclasses.field(default_factory=list)
    fallbacks: list[Fallback] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class _Options:
    host_device: str = "cpu"
    eager_random: bool = False

    def updated(self, options: Mapping[str, Any]) -> _Options:
        names = [field.name for field in dataclasses.fields(self)]
        for name in options.keys() - names:
            raise ArgumentError(f"fxcc has no option {name!r}; it has {' and '.join(names)}")
        changed = dataclasses.replace(self, **options)
        if changed.host_device not in ("cpu", "emu"):
            raise ArgumentError(f"host_device is 'cpu' or 'emu', not {changed.host_device!r}")
        return changed


class _Guarded(Compiled):
    """Dynamo's guards, and tracing, have ruled out lazy views."""

    _meets_lazy_views = False


class Backend:
    """Compiles what the library takes, and leaves the rest to PyTorch.

    `host_device` runs graphs of CPU tensors: "cpu" or "emu". With `eager_random`, random ops stay
    in PyTorch and give eager's numbers. torch.compile's `options` may override either.
    """

    __name__ = "fxcc"

    def __init__(self, *, host_device: str = "cpu", eager_random: bool = False) -> None:
        self.graphs: list[GraphReport] = []
        self._options = _Options().updated(
            {"host_device": host_device, "eager_random": eager_random}
        )
        # Layers that repeat share their kernels.
        self._compiled = weakref.WeakValueDictionary[tuple[str, str], Compiled]()

    def __call__(
        self,
        module: torch.fx.GraphModule,
        example_inputs: Sequence[Any],
        *,
        mode: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Any:
        if mode:
            raise ArgumentError(f"the mode {mode!r} is Inductor's; leave it out for fxcc")
        compiler = functools.partial(self._compile, self._options.updated(options or {}))
        return aot_autograd(
            inference_compiler=functools.partial(compiler, "inference"),
            fw_compiler=functools.partial(compiler, "forward"),
            bw_compiler=functools.partial(compiler, "backward"),
            decompositions=decompositions(),
            partition_fn=min_cut_rematerialization_partition,
            keep_inference_input_mutations=True,
        )(module, example_inputs)

    @property
    def fallbacks(self) -> list[Fallback]:
        """All that runs in PyTorch, in the graphs compiled so far."""
        return [fallback for graph in self.graphs for fallback in graph.fallbacks]

    def summary(self) -> str:
        lines = []
        for number, graph in enumerate(self.graphs):
            parts = f"{len(graph.parts)} compiled part{'' if len(graph.parts) == 1 else 's'}"
            lines.append(f"graph {number} ({graph.kind}): {parts}")
            counts = collections.Counter((item.op, item.reason) for item in graph.fallbacks)
            lines += [f"  {n} x {op} in PyTorch: {why}" for (op, why), n in counts.items()]
        return "\n".join(lines)

    def check(self) -> None:
        """Waits for the GPU, and raises BadIndexError if a part met one since the last check."""
        for compiled in list(self._compiled.values()):
            compiled.check()

    def _compile(
        self, options: _Options, kind: str, module: torch.fx.GraphModule, _: Sequence[Any]
    ) -> Callable[[list[Any]], Any]:
        report = GraphReport(kind)
        place = place_of(module.graph)
        device = "cuda" if place.type == "cuda" else options.host_device

        def compile_part(
            script: Script, draws: bool, make_twin: Callable[[], torch.fx.GraphModule]
        ) -> Callable[..., Any]:
            name = f"part {len(report.parts)} of the {kind} graph"
            report.parts.append(script.text)

            def give_up(error: Error) -> Any:
                report.fallbacks.append(Fallback("", name, cause_of(error)))
                warnings.warn(f"{name} runs in PyTorch: {error}", FallbackWarning, stacklevel=2)
                return make_twin().forward

            compiled = self._compiled.get((script.text, device))
            if compiled is None:
                compiled = _Guarded(script.text, device=device, name="<part>")
                self._compiled[script.text, device] = compiled
            part = Part(script, compiled, place, draws, give_up)

            def fxcc_part(*args: Any) -> Any:
                return part(args)

            return fxcc_part

        split = Split(module, compile_part, options.eager_random)
        report.fallbacks += [Fallback(n.name, op_name(n), why) for n, why in split.refused]
        self.graphs.append(report)
        run = functools.partial(split.module.forward)
        run._boxed_call = True  # type: ignore[attr-defined]
        return run


default = Backend()
"""What `backend="fxcc"` names."""
