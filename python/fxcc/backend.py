"""A backend for torch.compile: `torch.compile(model, backend="fxcc")`."""

from __future__ import annotations

import collections
import dataclasses
import functools
import sys
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import RestartAnalysis
from torch.fx import Node

from ._compiled import Compiled
from ._errors import ArgumentError, Error, FallbackWarning
from ._fx_attention import dropout_refusal, fused_attention, leave_to_pytorch
from ._fx_part import Part
from ._fx_partition import partition, split_norms
from ._fx_saved import donated_inputs
from ._fx_scalars import fold_host_scalars
from ._fx_split import Split, place_of
from ._fx_support import cause_of, decompositions, is_random, refusal
from ._fx_text import Script, op_name
from ._program import Tf32

__all__ = ["Backend", "Fallback", "GraphReport", "default"]

# The modes of torch.compile, and whether each replays CUDA graphs.
_MODES = {
    "default": False,
    "lite": False,
    "reduce-overhead": True,
    "max-autotune": True,
    "max-autotune-no-cudagraphs": False,
}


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
    deterministic: bool = False

    def updated(self, options: Mapping[str, Any]) -> _Options:
        names = [field.name for field in dataclasses.fields(self)]
        for name in options.keys() - names:
            raise ArgumentError(f"fxcc has no option {name!r}; it has {', '.join(names)}")
        changed = dataclasses.replace(self, **options)
        if changed.host_device not in ("cpu", "emu"):
            raise ArgumentError(f"host_device is 'cpu' or 'emu', not {changed.host_device!r}")
        return changed


class _Guarded(Compiled):
    """Dynamo's guards, and tracing, have ruled out lazy views."""

    _meets_lazy_views = False


class _Frugal(_Guarded):
    """In training, what is saved and what is freed are each most of the memory."""

    _least_loan = 1 << 20  # a kernel takes longer over this than PyTorch does to allocate it


def _warn(what: str, error: Exception) -> None:
    cause = error if isinstance(error, Error) else repr(error)
    warnings.warn(f"{what} runs in PyTorch: {cause}", FallbackWarning, stacklevel=2)


def _give_up(report: GraphReport, what: str, error: Exception) -> None:
    report.fallbacks.append(Fallback("", what, cause_of(error)))
    _warn(what, error)


def _deterministic(forward: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
    """What is left to PyTorch repeats only while its own flag is set."""

    def run(args: list[Any]) -> Any:
        if torch.are_deterministic_algorithms_enabled():
            return forward(args)
        only_warns = torch.is_deterministic_algorithms_warn_only_enabled()
        torch.use_deterministic_algorithms(True)
        try:
            return forward(args)
        finally:
            torch.use_deterministic_algorithms(False, warn_only=only_warns)

    return run


class Backend:
    """Compiles what the library takes, and leaves the rest to PyTorch.

    `host_device` runs graphs of CPU tensors: "cpu" or "emu". With `eager_random`, random ops stay
    in PyTorch and give eager's numbers. With `deterministic`, or under
    torch.use_deterministic_algorithms, every result repeats bit for bit. torch.compile's `options`
    may override each.
    """

    __name__ = "fxcc"

    def __init__(
        self, *, host_device: str = "cpu", eager_random: bool = False, deterministic: bool = False
    ) -> None:
        self.graphs: list[GraphReport] = []
        self._options = _Options().updated(
            {
                "host_device": host_device,
                "eager_random": eager_random,
                "deterministic": deterministic,
            }
        )
        # Layers that repeat share their kernels.
        self._compiled = weakref.WeakValueDictionary[tuple[Any, ...], Compiled]()

    def __call__(
        self,
        module: torch.fx.GraphModule,
        example_inputs: Sequence[Any],
        *,
        mode: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Any:
        if mode and mode not in _MODES:
            raise ArgumentError(f"there is no mode {mode!r}; use one of {', '.join(_MODES)}")
        replay = None
        if _MODES[mode or "default"]:
            from ._fx_replay import Replays  # which imports much of Inductor

            replay = Replays().wrap
        chosen = self._options.updated(options or {})
        sets_flag = chosen.deterministic
        # Dynamo compiles again when the flag is switched. A backward graph keeps its forward's.
        if torch.are_deterministic_algorithms_enabled():
            chosen = dataclasses.replace(chosen, deterministic=True)
        compiler = functools.partial(self._compile, chosen, sets_flag, replay)
        trace = functools.partial(
            aot_autograd,
            inference_compiler=functools.partial(compiler, "inference"),
            fw_compiler=functools.partial(compiler, "forward"),
            bw_compiler=functools.partial(compiler, "backward"),
            partition_fn=partition,
            keep_inference_input_mutations=True,
        )
        trains = torch.is_grad_enabled() and any(
            getattr(x, "requires_grad", False) for x in example_inputs
        )
        try:
            with fused_attention(module):
                rewrites = decompositions() | (split_norms() if trains else {})
                return trace(decompositions=rewrites)(module, example_inputs)
        except (Warning, RestartAnalysis):
            raise
        except Exception as error:
            # A decomposition may ask more of sizes or strides than its op does.
            compiled = trace()(module, example_inputs)
            _warn("every op that fxcc lacks", error)
            return compiled

    @staticmethod
    def reset() -> None:
        """Frees what the modes have recorded. torch.compiler.reset calls it."""
        if trees := sys.modules.get("torch._inductor.cudagraph_trees"):
            trees.reset_cudagraph_trees()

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
        self,
        options: _Options,
        sets_flag: bool,
        replay: Callable[..., Any] | None,
        kind: str,
        module: torch.fx.GraphModule,
        inputs: Sequence[Any],
    ) -> Callable[[list[Any]], Any]:
        report = GraphReport(kind)
        self.graphs.append(report)
        try:
            fold_host_scalars(module)
            forward = self._split(options, report, module).forward
        except Warning:
            raise
        except Exception as error:
            leave_to_pytorch(module.graph.nodes)
            report.parts.clear()
            _give_up(report, f"the {kind} graph", error)
            forward = make_boxed_func(module.forward)
        forward = _deterministic(forward) if sets_flag else forward
        run = functools.partial(replay(forward, kind, module, inputs) if replay else forward)
        run._boxed_call = True  # type: ignore[attr-defined]
        return run

    def _shared(
        self,
        kind: type[Compiled],
        text: str,
        device: str,
        deterministic: bool,
        donate: tuple[int, ...],
        tf32: Tf32,
    ) -> Compiled:
        key = kind, text, device, deterministic, donate, tf32
        compiled = self._compiled[key] = self._compiled.get(key) or kind(
            text,
            device=device,
            name="<part>",
            deterministic=deterministic,
            donate=donate,
            tf32=tf32,
        )
        return compiled

    def _split(
        self, options: _Options, report: GraphReport, module: torch.fx.GraphModule
    ) -> torch.fx.GraphModule:
        place = place_of(module.graph)
        device = "cuda" if place.type == "cuda" else options.host_device
        kind = _Guarded if report.kind == "inference" else _Frugal
        donated = donated_inputs(module) if report.kind == "backward" else set()

        def judge(node: Node, hints: Mapping[Any, int]) -> str | None:
            if options.eager_random and is_random(node):
                return "it draws from PyTorch's generator, as asked"
            try:
                return dropout_refusal(node) or refusal(node, place, hints, options.deterministic)
            except Exception as error:
                _warn(f"the node '{node.name}'", error)
                return cause_of(error)

        def compile_part(
            script: Script,
            members: list[Node],
            private: set[Node],
            make_twin: Callable[[], Callable[..., Any]],
        ) -> Callable[[list[Any]], Any]:
            name = f"part {len(report.parts)} of the {report.kind} graph"
            report.parts.append(script.text)
            donate = tuple(
                i for i, node in enumerate(script.inputs) if node in private and node in donated
            )
            compile_with = functools.partial(
                self._shared, kind, script.text, device, options.deterministic, donate
            )
            give_up = functools.partial(_give_up, report, name)
            part: Callable[[list[Any]], Any]
            try:
                part = Part(script, members, compile_with, bool(donate), place, make_twin, give_up)
            except Error as error:
                give_up(error)
                part = make_boxed_func(make_twin())

            def fxcc_part(args: list[Any]) -> Any:
                return part(args)

            return fxcc_part

        split = Split(module, judge, compile_part)
        leave_to_pytorch(node for node, _ in split.refused)
        report.fallbacks += [Fallback(n.name, op_name(n), why) for n, why in split.refused]
        return split.module


default = Backend()
"""What `backend="fxcc"` names."""
