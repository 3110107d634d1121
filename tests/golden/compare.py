"""How near a result must be to the expected one."""

import numpy as np
from tensors import DTYPES, mantissa_bits

# In units of the dtype's epsilon. Narrow floats are computed in float32, so only roundings differ.
NARROW_EPSILONS, WIDE_EPSILONS = 2, 32


def misses(want, got, bits, mode):
    """Where `got` is too far from `want`; both are arrays of numbers."""
    if bits is None:
        return want != got
    same = (want == got) | (np.isnan(want) & np.isnan(got))
    if mode == "exact":
        return ~same | ((want == 0) & (np.signbit(want) != np.signbit(got)))
    finite = np.isfinite(want)
    # A sum that cancels keeps the error of its terms, for which the typical result stands.
    typical = np.median(np.abs(want[finite])) if finite.any() and mode != "relative" else 0
    bits = min(bits, mantissa_bits(mode)) if mode in DTYPES else bits
    epsilons = WIDE_EPSILONS if bits >= mantissa_bits("f32") else NARROW_EPSILONS
    with np.errstate(all="ignore"):
        near = np.abs(got - want) <= epsilons * 2.0**-bits * np.maximum(np.abs(want), typical)
    return ~(same | (finite & near))


def differences(wanted, found, mode):
    """Yields a line for each way in which the tensors `found` are not those `wanted`."""
    if mode not in (None, "exact", "relative", "f16", "bf16", "f32"):
        yield f"cannot compare as '{mode}'"
    if sorted(wanted) != sorted(found):
        yield f"the outputs are {sorted(found)}, not {sorted(wanted)}"
        return
    for name, want in wanted.items():
        got = found[name]
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            yield f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
            continue
        a, b = want.numbers(), got.numbers()
        bad = np.flatnonzero(misses(a, b, mantissa_bits(want.dtype), mode))
        if bad.size:
            shown = "; ".join(f"[{at}] is {b[at]}, not {a[at]}" for at in bad[:3])
            yield f"{name}: {bad.size} of {a.size} compared values differ: {shown}"
