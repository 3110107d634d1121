"""Checks fxcc against PyTorch's own OpInfo samples.

Every ATen call that a sample or its backward makes becomes a graph of one node. If fxcc has the op,
its values, dtypes and strides must be eager's. A run of all the ops also fails if no call took some
row of the op table. Needs torch and expecttest.
"""

import argparse
import collections
import contextlib
import importlib.util
import itertools
import re
import sys
import warnings

SKIPPED = 77
if not all(map(importlib.util.find_spec, ("torch", "expecttest"))):
    print(f"skipped: {sys.executable} lacks PyTorch or expecttest; try ./dev test --with-torch")
    sys.exit(SKIPPED)

import torch
from library import DTYPES, Library, RefusedError
from rows import Table
from samples import STAND_INS, eager, own_samples
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

MOST_ELEMENTS = 50_000
TOLERANCES = {
    torch.float16: 4e-3,
    torch.bfloat16: 3e-2,
    torch.float64: 1e-9,
    torch.float8_e8m0fnu: 1e-9,
}
OTHER_FIELDS = re.compile(
    r"linalg\.(?!(vector_)?norm|cross|vecdot)|fft|special\.(?!xlog)|sparse|jiterator"
)
# Their values are arbitrary.
UNDETERMINED = re.compile(
    r"empty|aten.rand|normal|uniform|bernoulli|exponential|multinomial|seed(\.|_like)|eager_offset"
)
SIZED_BY_DATA = ("aten.narrow.Tensor", "aten.tensor_split.tensor_indices_or_sections")
DROPOUT = re.compile(r"aten\.(native_|feature_)?dropout\.")
# PyTorch's CPU and CUDA kernels return different statistics; fxcc follows CUDA.
CUDA_STATISTICS = re.compile(r"native_(layer|batch)_norm(_legit\w*)?\.")
# They promise no order among equal values. The number is the position of the argument `dim`.
UNSTABLE = {"aten.sort.default": 1, "aten.topk.default": 2}


def private_copy(tensor):
    """With the same strides, starting its own storage."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    span = 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0
    flat = tensor.detach().as_strided((span,), (1,)).clone()
    return flat.as_strided(tensor.shape, tensor.stride())


def graph_text(op, args, keywords):
    inputs = []

    def spell(value):
        if isinstance(value, torch.Tensor):
            inputs.append(value)
            return f"x{len(inputs) - 1}"
        if isinstance(value, (list, tuple)):
            return f"[{', '.join(map(spell, value))}]"
        return repr(value)

    spelled = [*map(spell, args), *(f"{name}={spell(value)}" for name, value in keywords.items())]
    parameters = ", ".join(
        f'x{at}: "{DTYPES[t.dtype]}{list(t.shape)}{list(t.stride())}"'
        for at, t in enumerate(inputs)
    )
    call = f"{'' if str(op).startswith('torch.') else 'torch.ops.'}{op}({', '.join(spelled)})"
    return f"def forward({parameters}):\n    y = {call}\n    return y\n", inputs


def difference(op, got, want):
    if not isinstance(got, torch.Tensor) or not isinstance(want, torch.Tensor):
        return None if type(got) is type(want) and got == want else f"{got}, not {want}"
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    if not want.numel():
        return None
    if want.is_complex():
        return difference(op, *(torch.view_as_real(t.resolve_conj()) for t in (got, want)))
    if not UNDETERMINED.search(op):
        tolerance = TOLERANCES.get(want.dtype, 1e-4) if want.is_floating_point() else 0
        a, b = (got.double(), want.double()) if tolerance else (got, want)
        floor = tolerance and tolerance * float(b.nan_to_num(0, 0, 0).abs().mean() + 1e-2)
        wrong = ~torch.isclose(a, b, tolerance, floor, equal_nan=True) if tolerance else a != b
        if wrong.any():
            return f"values {got[wrong][:3].tolist()}, not {want[wrong][:3].tolist()}"
    if any(
        n > 1 and a != b for n, a, b in zip(got.shape, got.stride(), want.stride(), strict=True)
    ):
        return f"strides {got.stride()}, not {want.stride()}"
    return None


def is_nearer_the_truth(op, args, keywords, found):
    """Where eager's own rounding shows, the same call in float64 is the judge."""
    if op in STAND_INS or not isinstance(op, torch._ops.OpOverload) or op._schema.is_mutable:
        return False
    args, keywords = tree_map_only(
        torch.Tensor, lambda t: t.double() if t.is_floating_point() else t, (args, keywords)
    )
    pairs = zip(found, tree_leaves(op(*args, **keywords)), strict=True)
    return not any(
        difference(str(op), a, torch.empty_like(a).copy_(b)) for a, b in pairs if a is not None
    )


def are_neighbouring_integers(got, want):
    return not want.is_floating_point() and bool((got.long() - want.long()).abs().max() <= 1)


def copy_dropped(found, wanted, operand, p, train):
    """Makes eager's dropout drop what fxcc's has."""
    if train and 0 < p < 1:
        kept = found[-1] != 0
        for result, value in zip(wanted, (operand * kept / (1 - p), kept), strict=False):
            result.copy_(value)


def are_places_of(values, places, operand, dim):
    """Whether the places differ along `dim`, and hold the values."""
    values, places, operand = torch.atleast_1d(values, places, operand)
    held = operand.gather(dim, places)
    same = (held == values) | (held.isnan() & values.isnan())
    return bool(same.all() and places.sort(dim).values.diff(dim=dim).all())


def is_plain(value):
    if not isinstance(value, torch.Tensor):
        return not isinstance(value, torch.Generator) and (
            not isinstance(value, torch.dtype) or value in DTYPES
        )
    dense = value.layout == torch.strided and value.device.type == "cpu" and not value.is_nested
    return dense and is_plain(value.dtype) and value.numel() <= MOST_ELEMENTS


class Checker(TorchDispatchMode):
    def __init__(self, library):
        super().__init__()
        self.library = library
        self.seen, self.unknown = set(), set()
        self.table = Table(library.op_listing())
        self.passed = collections.Counter()  # calls, by the row that they take
        self.faults = collections.defaultdict(list)
        self.limits = collections.Counter()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        has_out = any(argument.is_out for argument in op._schema.arguments)
        if (
            op not in self.unknown
            and not has_out
            and str(op) not in SIZED_BY_DATA
            and all(map(is_plain, tree_leaves((args, kwargs))))
        ):
            self.check(op, args, kwargs)
        return op(*args, **kwargs)

    def check(self, op, args, keywords):
        text, _ = graph_text(op, args, keywords)
        if text in self.seen:
            return
        self.seen.add(text)
        theirs, ours = (tree_map_only(torch.Tensor, private_copy, (args, keywords)) for _ in "ab")
        try:
            wanted = tree_leaves(STAND_INS.get(op, op)(*theirs[0], **theirs[1]))
        except (RuntimeError, IndexError, ValueError):
            return
        inputs = graph_text(op, *ours)[1]
        try:
            found = self.library.run(text, inputs, eager.SEED)
        except RefusedError as error:
            if "the op '" in str(error) or "custom op" in str(error):
                self.unknown.add(op)
            elif error.is_unsupported:
                self.limits[f"{op}: {str(error).partition('error: ')[2]}"] += 1
            else:
                self.faults[str(op)].append((str(error), text))
            return
        if len(found) != len(wanted):
            self.faults[str(op)].append((f"{len(found)} results, not {len(wanted)}", text))
            return
        if str(op) in UNSTABLE:
            dim = next(iter(args[UNSTABLE[str(op)] :]), -1)
            if are_places_of(*found, args[0], dim):
                wanted[1].copy_(found[1])
        if DROPOUT.match(str(op)):
            copy_dropped(found, wanted, *args)
        if str(op) == "aten.scaled_dot_product_attention.default" and any(args[4:5]):
            wanted[0].copy_(found[0])  # tests/python/test_attention.py judges its dropout
        pairs = list(zip(found, wanted, strict=True))
        if CUDA_STATISTICS.search(str(op)):
            pairs = pairs[:1] + [(a.to(b.dtype), b) for a, b in pairs[1:] if b.numel()]
        pairs += zip(inputs, graph_text(op, *theirs)[1], strict=True)
        whys = (difference(str(op), a, b) for a, b in pairs)
        why = next(filter(None, whys), None)
        in_values = why and why.startswith("values")
        if in_values and "linspace" in str(op) and are_neighbouring_integers(*pairs[0]):
            self.limits[f"{op}: integers are stepped in float32"] += 1
        elif why and not (in_values and is_nearer_the_truth(op, args, keywords, found)):
            self.faults[str(op)].append((why, text))
        else:
            self.passed[
                self.table.row_of(str(getattr(op, "overloadpacket", op)), args, keywords)
            ] += 1


def run_samples(checker, info, dtype, most):
    differentiable = dtype == torch.float32 and info.supports_autograd
    for sample in itertools.islice(info.sample_inputs("cpu", dtype, differentiable), most):
        for variant in [sample, sample.noncontiguous()] if dtype == torch.float32 else [sample]:
            with checker, contextlib.suppress(RuntimeError, NotImplementedError):
                results = tree_leaves(info.op(variant.input, *variant.args, **variant.kwargs))
                results = [r for r in results if getattr(r, "requires_grad", False)]
                torch.autograd.backward(results, [torch.randn_like(r) for r in results])
        # Without autograd, ops such as `linear` arrive whole.
        with torch.inference_mode(), checker, contextlib.suppress(RuntimeError):
            info.op(sample.input, *sample.args, **sample.kwargs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of the OpInfo names to run")
    parser.add_argument("--library", default="build/libfxcc.so")
    parser.add_argument("--device", choices=("cpu", "emu"), default="cpu")
    parser.add_argument("--dtypes", default="f32,bf16,i64,u8,b8")
    parser.add_argument("--samples", type=int, help="the most for each op and dtype")
    parser.add_argument("--limits", action="store_true", help="list the calls that fxcc refuses")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    checker = Checker(Library(options.library, options.device))
    dtypes = [dtype for dtype, name in DTYPES.items() if name in options.dtypes.split(",")]
    for info, dtype in itertools.product(op_db, dtypes):
        chosen = re.search(options.pattern, info.name) and not OTHER_FIELDS.search(info.name)
        if chosen and dtype in info.supported_dtypes("cpu"):
            run_samples(checker, info, dtype, options.samples)
    for op, args, keywords in own_samples():
        if re.search(options.pattern, str(op)):
            checker.check(op, args, keywords)
    for op, faults in sorted(checker.faults.items()):
        print(f"FAILED {op}, {len(faults)} calls")
        for why, text in faults[:1] + faults[1:][-1:]:
            print("   ", why, "in", *text.split()[1:-2])
    if options.limits:
        for limit, count in sorted(checker.limits.items()):
            print(f"unsupported, {count} calls: {limit}")
        print("not in fxcc:", *sorted(map(str, checker.unknown)))
    missed = [
        row for row in checker.table.rows if row not in checker.passed and not options.pattern
    ]
    for row in missed:
        print(f"FAILED: no sample takes the row {row.name}({row.signature})")
    failed = sum(map(len, checker.faults.values()))
    print(f"{checker.passed.total()} calls of {len(checker.passed)} rows passed; {failed} failed")
    return bool(failed or missed or not checker.passed)


if __name__ == "__main__":
    sys.exit(main())
