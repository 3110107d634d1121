"""An ExportedProgram as a callable with its module's arguments and results."""

from __future__ import annotations

import io
from typing import Any

import torch
from torch.export.graph_signature import ConstantArgument, InputKind
from torch.utils import _pytree

from ._compiled import Compiled
from ._errors import ArgumentError


class Exported(Compiled):
    """It takes the weights and buffers as they are now, by way of an archive in memory."""

    def __init__(self, program: torch.export.ExportedProgram, **options: Any) -> None:
        archive = io.BytesIO()
        torch.export.save(program, archive)
        super().__init__(archive.getvalue(), **options)
        call = program.module_call_graph[0].signature
        assert call is not None
        self._in_spec, self._out_spec = call.in_spec, call.out_spec
        self._names = call.forward_arg_names or []
        places = list(range(call.in_spec.num_leaves))
        positional, keywords = _pytree.tree_unflatten(places, call.in_spec)
        self._positional_count, self._keywords = len(positional), list(keywords)
        specs = program.graph_signature.input_specs
        self._leaves = [spec.arg for spec in specs if spec.kind == InputKind.USER_INPUT]

    def __call__(self, *args: Any, seed: int | None = None, **kwargs: Any) -> Any:
        results = self._call(self._flatten(args, kwargs), seed)
        return _pytree.tree_unflatten(results if self._returns_tuple else [results], self._out_spec)

    def _flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        count, rest = self._positional_count, dict(kwargs)
        given = [*args, *(rest.pop(name) for name in self._names[len(args) :] if name in rest)]
        keywords = dict(zip(self._keywords, given[count:], strict=False))
        leaves, spec = _pytree.tree_flatten((tuple(given[:count]), keywords))
        if rest or len(given) != count + len(self._keywords) or spec != self._in_spec:
            raise ArgumentError(
                f"the program takes ({', '.join(self._names)}), nested as when it was exported"
            )
        passed = []
        for leaf, exported in zip(leaves, self._leaves, strict=True):
            is_fixed = isinstance(exported, ConstantArgument)
            if is_fixed and (isinstance(leaf, torch.Tensor) or leaf != exported.value):
                raise ArgumentError(
                    f"the export fixed '{exported.name}' as {exported.value!r}; export it again"
                )
            if not is_fixed or type(exported.value) is int:
                passed.append(leaf)
        return tuple(passed)
