"""The steps of random graphs with products, convolutions and attention."""

from graph import MANTISSAS, ONE, Bounds, elements, require, size
from steps import EPSILON, STEPS, arithmetic, changed, exact, real, sliced, step

__all__ = ["STEPS"]


def maybe_overwrite(b, x, probability=0.2):
    """Between an operand's definition and its call, or between two calls, an input may change."""
    if "x" in x.name and x.is_writable and not x.bounds.error and b.chance(probability):
        part = sliced(b, x) if b.chance(0.7) else x
        y = b.input(part.shape, x.dtype)
        require(not y.bounds.has_specials)
        vars(x.bounds).update(vars(x.bounds | y.bounds))
        b.line(f"copy_({part}, {y})", mark="_")
        return True
    return False


def factor(b, shape, dtype):
    """By rows or by columns, and often computed, so that its layout is the compiler's to choose."""
    if b.chance(0.4):
        x = source = b.operand([*shape[:-2], shape[-1], shape[-2]], dtype, broadcasts=False)
        x = b.view(f"transpose({x}, -1, -2)", x, shape)
    else:
        x = source = b.operand(shape, dtype, broadcasts=False)
    x = b.op(f"{b.pick('neg', 'clone')}({x})", x) if b.chance(0.5) else x
    maybe_overwrite(b, source)
    return x


def product(b, x, columns):
    depth, batch = x.shape[-1], x.shape[:-2]
    shape, kind = [*x.shape[:-1], columns], b.pick("matmul", "linear", "plain")
    if kind == "linear":
        y = factor(b, [columns, depth], x.dtype)
    else:
        y = factor(b, [*b.pick([], batch), depth, columns], x.dtype)
    bounds = (x.bounds * y.bounds).summed(depth.most)
    if kind == "matmul" or (kind == "plain" and len(shape) > 3):
        return b.op(f"matmul({x}, {y})", x, bounds, shape)
    bias = b.operand(shape if kind == "plain" else [columns], x.dtype, kind == "plain")
    if kind == "linear":
        text = f"linear({x}, {y}, {b.pick(bias, None)})"
    elif batch:
        y = f"expand({y}, {[*batch, depth, columns]})"
        text = b.pick(f"bmm({x}, {y})", f"baddbmm({bias}, {x}, {y})")
    else:
        text = b.pick(f"mm({x}, {y})", f"addmm({bias}, {x}, {y})")
    return b.op(text, x, bounds + bias.bounds, shape)


@step(3)
def multiply(b, x):
    require(len(x.shape) >= 2)
    x = real(b, x)
    return product(b, x, b.extent(40_000 // max(elements(x.shape[:-1]), x.shape[-1].most, 1)))


@step(2)
def multiply_narrow(b, x):
    """Large enough that odd sides are filled with zeros to whole packets."""

    def side():
        n = b.pick(165, 168, 176, 183, 190)
        return b.symbol((n, n + b.pick(0, 1, 8))) if b.is_symbolic and b.chance(0.4) else size(n)

    x = factor(b, [*b.pick([], [], [size(2)]), side(), side()], b.pick("bf16", "f16"))
    for _ in range(b.pick(1, 1, 2)):
        x = product(b, arithmetic(b, x) if b.chance(0.3) else x, side())
        x = b.op(f"clamp({x}, -2, 2)", x, clamped(x)) if b.chance(0.6) else x


@step(5)
def multiply_few_rows(b, x):
    """Siblings over one input, with a norm before, quantised weights and an epilogue."""
    dtype, rows = b.pick("bf16", "bf16", "f16", "f32"), b.pick(ONE, b.extent(8), b.extent(128))
    depth = b.pick(size(b.pick(64, 256, 1024)), b.extent(8200))
    columns = b.extent(60_000 // max(depth.most, 1))
    x = b.input([rows, depth], dtype)
    if b.chance(0.3) and depth.most:
        x = b.op(f"sub({x}, amax({x}, [1], True))", x, x.bounds + x.bounds)

    def projection():
        w = b.input([columns, depth], b.pick(dtype, dtype, "i8", "f8e4m3fn"))
        bounds = (x.bounds * w.bounds).summed(depth.most)
        return b.op(f"linear({x}, {b.cast(w, dtype)})", x, bounds, [rows, columns])

    y = projection()
    if b.chance(0.4):
        z = projection()
        y = b.op(f"sub({y}, {z})", y, y.bounds + z.bounds)
    if b.chance(0.3):
        require(columns.least == columns.most > 1)
        half = columns.most // 2
        swapped = f"cat([slice({y}, 1, {half}), slice({y}, 1, 0, {half})], 1)"
        b.op(f"add({y}, {swapped})", y, y.bounds + y.bounds)


def clamped(x):
    return Bounds(2, exact(x).bounds.step, has_specials=x.bounds.has_specials)


def convolution(b, x):
    channels, sides = x.shape[1], x.shape[2:]
    require(channels.least == channels.most and all(n.least for n in x.shape))
    taps, stride, dilation = b.pick(1, 3, 3, 5), b.pick(1, 1, 2), b.pick(1, 1, 1, 2)
    groups = b.pick(channels.most, channels.most, 1, 1, 2 - channels.most % 2)
    each = b.pick(1, 1, 2) if groups == channels.most > 1 else b.pick(5, 8, 16)
    filters, window = size(groups * each), [size(taps)] * len(sides)
    if is_transposed := b.chance(0.1):
        w, sides = [channels, size(each), *window], [(n + -1) * stride + 1 for n in sides]
    else:
        w, sides = [filters, channels // groups, *window], [(n + -1) // stride + 1 for n in sides]
    source, bias = b.input(w, x.dtype), b.input([filters], x.dtype)
    w = b.op(f"clone({source})", source) if b.chance(0.2) else source
    maybe_overwrite(b, source)
    bounds = (x.bounds * w.bounds).summed(elements([channels // groups, *window])) + bias.bounds
    settings = f"[{stride}], [{taps // 2 * dilation}], [{dilation}], {is_transposed}, [0], {groups}"
    text = f"convolution({x}, {w}, {b.pick(bias, None)}, {settings})"
    if b.chance(0.1):
        b.op(text, x, bounds, [x.shape[0], filters, *sides])
        maybe_overwrite(b, source, 1)
    return b.op(text, x, bounds, [x.shape[0], filters, *sides])


@step(1)
def convolve(b, x):
    require(len(x.shape) in (3, 4) and x.shape[1].most <= 64)
    return convolution(b, real(b, x))


@step(2)
def convolve_image(b, x):
    """A few layers, between which the layout is the compiler's to choose."""
    dtype, channels = b.pick("f32", "bf16", "f16"), size(b.pick(1, 3, 3, 8, 16, 24))
    shape = [size(b.pick(1, 2)), channels, *(b.extent(12) + b.pick(2, 8, 20) for _ in "hw")]
    x = b.input([shape[0], *shape[2:], channels], dtype)
    x = b.view(f"permute({x}, [0, 3, 1, 2])", x, shape)
    x = b.pick(x, x, b.input(shape, dtype))
    for _ in range(b.pick(1, 1, 2, 3)):
        x = b.op(f"clamp({x}, -2, 2)", x, clamped(x)) if b.chance(0.7) else x
        y = convolution(b, x)
        joins = y.shape == x.shape and b.chance(0.5)
        x = b.op(f"add({x}, {y})", x, x.bounds + y.bounds) if joins else y


@step(3)
def attend(b, x):
    dtype, width = b.pick("f32", "bf16", "f16", "f16"), size(b.pick(8, 8, 16, 5))
    batch, heads, rows, columns = b.extent(3), b.extent(4), b.extent(65), b.extent(65)
    groups = heads
    if b.chance(0.5):
        width, rows, columns = size(b.pick(8, 40, 64)), b.extent(8), b.extent(1000)
        batch, groups = b.extent(2), size(b.pick(1, 2))
        heads = groups * b.pick(1, 3, 4)
    require(columns.least)

    def split_into_heads(count, heads):
        y = source = b.input([batch, count, heads, width], dtype)
        y = b.op(f"{b.pick('neg', 'clone')}({y})", y) if b.chance(0.5) else y
        maybe_overwrite(b, source, 0.1)
        require(not y.bounds.has_specials)
        return b.view(f"permute({y}, [0, 2, 1, 3])", y, [batch, heads, count, width])

    q, k, v = map(split_into_heads, (rows, columns, columns), (heads, groups, groups))
    shape = [b.pick(batch, ONE), b.pick(heads, ONE), rows, columns]
    offsets = b.input(shape, dtype)
    causal = f"le(iota({columns}), unsqueeze(iota({rows}), 1))"
    first = f"logical_or(eq(iota({columns}), 0), gt({offsets}, 0))"
    require(not offsets.bounds.has_specials)
    widened = f"neg(expand({offsets}, {[batch, heads, rows, columns]}))"
    window = f"lt(abs(sub(iota({columns}), unsqueeze(add(iota({rows}), {columns // 2}), 1))), 40)"
    bias = b.pick(None, None, offsets, causal, first, widened, window, f"neg({offsets})")
    bias = b.line(bias) if isinstance(bias, str) and b.chance(0.5) else bias
    mask = f"attn_mask={bias}, " if bias else b.pick("", "is_causal=True, ")
    error = 64 * EPSILON + (dtype != "f32") * 2.0 ** (2 - MANTISSAS[dtype])
    text = f"scaled_dot_product_attention({q}, {k}, {v}, {mask}scale=0.125, enable_gqa=True)"
    for _ in range(b.pick(1, 1, 2, 3)):
        maybe_overwrite(b, offsets, 0.4)
        b.op(text, q, v.bounds.off_by(error), changed(q.shape, 3, width))
