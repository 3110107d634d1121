"""The steps that random graphs are made of. Each extends the builder `b` from the value `x`."""

import math
from dataclasses import replace

from graph import MANTISSAS, ONE, TORCH_NAMES, Bounds, elements, require, size

STEPS = []
EPSILON = 2**-22


def step(weight):
    return lambda function: STEPS.extend([function] * weight) or function


def changed(shape, dim, *sizes):
    return [*shape[:dim], *sizes, *shape[dim + 1 :]]


def any_dim(b, x):
    require(x.shape)
    return b.random.randrange(len(x.shape))


def some_dims(b, x):
    dim, every = any_dim(b, x), range(len(x.shape))
    some = [d for d in every if d == dim or b.chance(0.4)]
    return b.pick([every[-1]], [every[-1]], [0], [dim], some, some, list(every))


def reduced(x, dims, keep):
    """The result's shape, and how many elements meet in each of its own."""
    shape = [ONE if d in dims else n for d, n in enumerate(x.shape) if keep or d not in dims]
    return shape, elements([x.shape[d] for d in dims])


def real(b, x):
    return x if x.is_float and b.chance(0.6) else b.cast(x, "f32")


def number(b, x):
    return b.cast(x, b.pick("f32", "i32")) if x.dtype == "b8" else x


def exact(x):
    require(not x.bounds.error)
    return x


# Views


@step(5)
def permute(b, x):
    order = b.random.sample(range(len(x.shape)), len(x.shape))
    return b.view(f"permute({x}, {order})", x, [x.shape[d] for d in order])


@step(5)
def reshape(b, x):
    shape = list(x.shape)
    for _ in range(b.pick(1, 1, 2, 3)):
        require(shape)
        d = b.random.randrange(len(shape))
        n = shape[d]
        splits = [[size(k), n // k] for k in range(2, 65) if n.least == n.most and n.most % k == 0]
        splits += [n.factors] if n.factors else []
        if splits and b.chance(0.6):
            shape[d : d + 1] = b.pick(*splits)[:: b.pick(1, -1)]
        elif d:
            shape[d - 1 : d + 1] = [shape[d - 1] * n]
    return b.view(f"reshape({x}, {shape})", x, shape)


def slicing(b, x):
    d = any_dim(b, x)
    n, stride = x.shape[d], b.pick(1, 1, 1, 2, 3)
    require(n.least)
    start = min(b.pick(0, 1, 4, 8, n.least // 2, b.random.randrange(n.least)), n.least - 1)
    end = b.pick(n, size(b.random.randint(start + 1, n.least)))
    shape = changed(x.shape, d, (end + (stride - 1 - start)) // stride)
    return f"{d}, {start}, {end}, {stride}", shape


@step(4)
def sliced(b, x):
    arguments, shape = slicing(b, x)
    return b.view(f"slice({x}, {arguments})", x, shape)


@step(1)
def select(b, x):
    d = any_dim(b, x)
    require(x.shape[d].least)
    at = b.random.randrange(-x.shape[d].least, x.shape[d].least)
    return b.view(f"select({x}, {d}, {at})", x, changed(x.shape, d))


@step(2)
def expand(b, x):
    d = b.random.randint(0, len(x.shape))
    x = b.view(f"unsqueeze({x}, {d})", x, [*x.shape[:d], ONE, *x.shape[d:]])
    shape = changed(x.shape, d, b.extent(min(300, 30_000 // max(elements(x.shape), 1))))
    return b.view(f"expand({x}, {shape})", x, shape, overlaps=True)


@step(1)
def unfold(b, x):
    d, width, stride = any_dim(b, x), b.pick(2, 3, 4, 8), b.pick(1, 2, 4)
    require(x.shape[d].least >= width)
    shape = [*changed(x.shape, d, (x.shape[d] + -width) // stride + 1), size(width)]
    return b.view(f"unfold({x}, {d}, {width}, {stride})", x, shape, overlaps=True)


@step(2)
def contiguous(b, x):
    return b.op(f"clone({x}, memory_format=torch.contiguous_format)", x)


# Pointwise


@step(10)
def arithmetic(b, x):
    x = number(b, x)
    y, name = b.operand(x.shape, x.dtype), b.pick("add", "sub", "mul", "mul", "maximum")
    combine = {"mul": Bounds.__mul__, "maximum": Bounds.__or__}.get(name, Bounds.__add__)
    first, second = b.pick((x, y), (y, x))
    return b.op(f"{name}({first}, {second})", x, combine(x.bounds, y.bounds))


@step(3)
def unary(b, x):
    x = number(b, x)
    if not x.is_float:
        name = b.pick("floor_divide", "remainder", "fmod", "bitwise_right_shift")
        return b.op(f"{name}({x}, {b.pick(2, 3, 7)})", x, x.bounds + Bounds(7))
    if b.chance(0.5):
        return b.op(f"{b.pick('neg', 'abs', 'relu')}({x})", x)
    name, error = b.pick("tanh", "sigmoid", "sin", "erf"), 1.2 * x.bounds.error + EPSILON
    return b.op(f"{name}({x})", x, replace(x.bounds, largest=1).off_by(error))


@step(3)
def convert(b, x):
    return b.cast(x, b.pick(*b.DTYPES))


@step(1)
def reinterpret(b, x):
    dtype = {"f32": "i32", "f64": "i64", "f16": "i16", "bf16": "i16"}.get(exact(x).dtype)
    require(dtype and not x.bounds.has_specials)
    text = f"clone(view(abs({x}), torch.{TORCH_NAMES[dtype]}))"
    return b.op(text, x, Bounds(2**63), dtype=dtype)


@step(3)
def choose(b, x):
    if b.chance(0.3):
        seed = f"inductor_lookup_seed(inductor_seeds(3), {b.pick(0, 1, 2)})"
        test = f"gt(inductor_random({x.shape}, {seed}, 'rand'), 0.3)"
    else:
        y = exact(b.operand(x.shape, b.pick(x.dtype, "i64", "b8")))
        test = f"{b.pick('gt', 'eq', 'le', 'ne')}({y}, {b.pick(0, 1)})"
    y = b.operand(x.shape, x.dtype)
    return b.op(f"where({test}, {x}, {y})", x, x.bounds | y.bounds)


@step(1)
def position(b, x):
    x, d = number(b, x), any_dim(b, x)
    shape = [x.shape[d]] + [ONE] * (len(x.shape) - 1 - d)
    count = b.op(f"view(iota({x.shape[d]}), {shape})", x, Bounds(elements(shape)), shape, "i64")
    y = b.cast(count, x.dtype)
    return b.op(f"add({x}, {y})", x, x.bounds + y.bounds)


# Reductions


def total(b, x, dims, keep):
    shape, count = reduced(x, dims, keep)
    dtype = x.dtype if x.is_float else "i64"
    return b.op(f"sum({x}, {dims}, {keep})", x, x.bounds.summed(count), shape, dtype)


def moments(b, x, dims, keep):
    shape, largest = reduced(x, dims, keep)[0], x.bounds.largest
    both = b.line(f"var_mean({x}, {dims}, correction=0, keepdim={keep})")
    error = x.bounds.error + 2 * EPSILON * largest
    spread = replace(x.bounds, largest=largest**2).off_by(4 * largest * error)
    variance = b.result(f"{both}[0]", x.dtype, shape, spread)
    # Whether an infinity makes this mean infinite or NaN depends on the order, in eager too.
    if x.bounds.has_specials:
        return variance, variance
    return variance, b.result(f"{both}[1]", x.dtype, shape, x.bounds.off_by(error))


@step(8)
def reduce(b, x, dims=None, keep=None):
    dims, keep = dims or some_dims(b, x), keep or b.chance(0.5)
    shape, count = reduced(x, dims, keep)
    kind = b.pick("sum", "sum", "sum", "sum", "extreme", "search", "mean", "moments", "other")
    if kind == "sum" or not count:
        return total(b, x, dims, keep)
    if kind == "extreme":
        return b.op(f"{b.pick('amax', 'amin')}({x}, {dims}, {keep})", x, shape=shape)
    if kind == "moments":
        return moments(b, real(b, x), dims, keep)[1]
    if kind == "mean":
        x = real(b, x)
        bounds = x.bounds.off_by(x.bounds.error + EPSILON * x.bounds.largest)
        return b.op(f"mean({x}, {dims}, {keep})", x, bounds, shape)
    x, d = exact(x), dims[0]
    if kind == "other" and b.chance(0.5):
        text = f"{b.pick('any', 'all')}(gt({x}, {b.pick(-1.9, 1.9)}), {dims}, {keep})"
        return b.op(text, x, Bounds(1), shape, "b8")
    shape, count = reduced(x, [d], keep)
    if kind == "other":
        return b.op(f"prod(where(gt({x}, 0), 1.0, -1.0), {d}, {keep})", x, Bounds(1), shape, "f32")
    x = number(b, x)
    both = b.line(f"{b.pick('max', 'min')}({x}, {d}, {keep})")
    if b.chance(0.5):
        b.result(f"{both}[0]", x.dtype, shape, x.bounds)
    return b.result(f"{both}[1]", "i64", shape, Bounds(count))


@step(4)
def several_reductions(b, x):
    dims = some_dims(b, x)
    for _ in range(b.pick(2, 2, 3)):
        reduce(b, arithmetic(b, x) if b.chance(0.3) else x, dims if b.chance(0.5) else None)


def ride_along(b, x, dims):
    """Sums over what a reduction over `dims` keeps."""
    others = [d for d in range(len(x.shape)) if d not in dims]
    while others and b.chance(0.45):
        across = b.pick(others, others, others[:1], others[-1:], sorted(others + dims))
        total(b, arithmetic(b, x) if b.chance(0.5) else x, across, b.chance(0.3))


@step(8)
def centre(b, x):
    x, dims = number(b, x), some_dims(b, x)
    first = x
    for _ in range(b.pick(1, 1, 2, 3)):
        y = b.cast(reduce(b, x, dims, True), x.dtype)
        x = b.op(f"sub({x}, {y})", x, x.bounds + y.bounds)
    ride_along(b, b.pick(first, x), dims)


@step(4)
def normalize(b, x):
    x, dims = real(b, x), some_dims(b, x)
    require(not x.bounds.has_specials)
    variance, mean = moments(b, x, dims, True)
    # With this much added, no error in the variance is magnified.
    bounds = replace(variance.bounds, largest=1).off_by(x.bounds.error + 8 * EPSILON)
    bounds.relative = variance.bounds.relative + 2.0 ** -MANTISSAS[x.dtype]
    scale = b.op(f"rsqrt(add({variance}, 1))", variance, bounds)
    y = b.op(f"sub({x}, {mean})", x, x.bounds + mean.bounds)
    ride_along(b, b.op(f"mul({y}, {scale})", x, y.bounds * scale.bounds), dims)


@step(4)
def softmax(b, x):
    x, d = real(b, x), b.pick(len(x.shape) - 1, any_dim(b, x))
    error = 2 * x.bounds.error + 4 * EPSILON * (x.bounds.largest + 4)
    require(error < 0.05 and x.shape[d].least)
    if b.chance(0.6):
        bounds = Bounds(1, 1, 1e-30, error, x.bounds.has_specials)
        y = b.op(f"_softmax({x}, {d}, False)", x, bounds)
    else:
        bounds = replace(x.bounds, largest=2 * x.bounds.largest + math.log(x.shape[d].most))
        y = b.op(f"_log_softmax({x}, {d}, False)", x, bounds.off_by(error))
    ride_along(b, y, [d])


def tempered_softmax(b, x, d):
    """As it is decomposed for a temperature of either sign, or for a constant one."""
    divisor = b.pick(0.5, 2.0)
    if b.chance(0.6):
        t = b.line(f"add({b.input(changed(x.shape, d, ONE), 'f32')}, 0.125)")
        sign = b.line(f"where(ge({t}, 0), 1.0, -1.0)")
        x, divisor = b.line(f"mul({x}, {sign})"), f"mul({sign}, {t})"
    weights = b.line(f"exp(div(sub({x}, amax({x}, [{d}], True)), {divisor}))")
    return f"div({weights}, sum({weights}, [{d}], True))"


@step(3)
def sample(b, x):
    """Two tokens are about as unlikely to tie as two float32 draws are."""
    x, d = exact(b.cast(x, "f32")), b.pick(len(x.shape) - 1, any_dim(b, x))
    require(x.bounds.largest < 30 and x.shape[d].least and len(x.shape) < 4)
    shape, count = reduced(x, [d], False)
    require(elements(shape) < 200)
    u = b.line(f"inductor_random({x.shape}, inductor_lookup_seed(inductor_seeds(1), 0), 'rand')")
    noise = f"neg(where(ge({u}, 0.9999999403953552), -5.960464477539063e-08, log({u})))"
    noise = b.pick(noise, f"mul({noise}, 3.0)", f"div({noise}, 1.0)")
    chances = tempered_softmax(b, x, d) if b.chance(0.7) else f"_softmax({x}, {d}, False)"
    b.op(f"argmax(div({chances}, {noise}), {d})", x, Bounds(count), shape, "i64")


@step(2)
def scan(b, x):
    x, d = exact(x), any_dim(b, x)
    if x.shape[d].least and b.chance(0.4):
        k = b.random.randint(1, min(x.shape[d].least, b.pick(4, 60, 600)))
        text, n = b.pick((f"topk({x}, {k}, {d})", size(k)), (f"cummax({x}, {d})", x.shape[d]))
        return b.result(f"{b.line(text)}[0]", x.dtype, changed(x.shape, d, n), x.bounds)
    if b.chance(0.5):
        dtype = x.dtype if x.is_float else "i64"
        return b.op(f"cumsum({x}, {d})", x, x.bounds.summed(x.shape[d].most), dtype=dtype)
    both = b.line(f"sort({x}, stable=True, dim={d}, descending={b.chance(0.5)})")
    b.result(f"{both}[1]", "i64", x.shape, Bounds(x.shape[d].most))
    return b.result(f"{both}[0]", x.dtype, x.shape, x.bounds)


# Guarded reads


@step(4)
def cat(b, x):
    d, parts, bounds = any_dim(b, x), [x], x.bounds
    for _ in range(b.pick(1, 1, 2, 4)):
        n = b.pick(x.shape[d], b.extent(x.shape[d].most))
        y = b.operand(changed(x.shape, d, n), x.dtype, broadcasts=False)
        parts.insert(b.pick(0, len(parts)), arithmetic(b, y) if b.chance(0.2) else y)
    require(all(part.dtype == x.dtype for part in parts))
    for part in parts:
        bounds |= part.bounds
    n = sum((part.shape[d] for part in parts[1:]), parts[0].shape[d])
    return b.op(f"cat({parts}, {d})", x, bounds, changed(x.shape, d, n))


@step(3)
def pad(b, x):
    pads, shape = [], list(x.shape)
    for d in range(len(shape) - 1, any_dim(b, x) - 1, -1):
        pads += [b.pick(0, 0, 1, 2, 4, 8, -(shape[d].least > 2)) for _ in "ab"]
        shape[d] += sum(pads[-2:])
    return b.op(f"constant_pad_nd({x}, {pads}, {b.pick(0, 1)})", x, x.bounds | Bounds(1), shape)


@step(2)
def widen_result(b, x):
    """Padding or concatenation of what a reduction's kernel stores."""
    x = number(b, x)
    y = b.cast(reduce(b, x, some_dims(b, x), True), x.dtype)
    y = b.op(f"sub({x}, {y})", x, x.bounds + y.bounds)
    if b.chance(0.5):
        reduce(b, y)
    b.pick(pad, cat)(b, y)


@step(2)
def halves(b, x):
    """Two results of one producer side by side, as in the backward pass of a gate."""
    x, d = number(b, x), any_dim(b, x)
    parts = [b.cast(arithmetic(b, x), x.dtype) for _ in "ab"]
    require(all(part.shape == x.shape for part in parts))
    shape = changed(x.shape, d, x.shape[d] * 2)
    y = b.op(f"cat({parts}, {d})", x, parts[0].bounds | parts[1].bounds, shape)
    if b.chance(0.6):
        reduce(b, y)


@step(2)
def rearrange(b, x):
    d = any_dim(b, x)
    twice = changed([1] * len(x.shape), d, 2)
    text, n = b.pick(
        (f"flip({x}, {some_dims(b, x)})", x.shape[d]),
        (f"roll({x}, [{b.pick(1, -3, 8)}], [{d}])", x.shape[d]),
        (f"repeat({x}, {twice})", x.shape[d] * 2),
        (f"tril({x}, {b.pick(0, 1, -2)})" if d else f"clone({x})", x.shape[d]),
    )
    return b.op(text, x, shape=changed(x.shape, d, n))


@step(2)
def replace_slice(b, x):
    arguments, shape = slicing(b, x)
    y = b.operand(shape, x.dtype, broadcasts=False)
    if b.chance(0.5):
        part = b.view(f"slice({x}, {arguments})", x, shape)
        y = replace_slice(b, part) if b.chance(0.7) else b.op(f"copy({part}, {y})", y)
    return b.op(f"slice_scatter({x}, {y}, {arguments})", x, x.bounds | y.bounds)


@step(1)
def pool(b, x):
    x = real(b, x)
    require(len(x.shape) in (3, 4) and all(n.least for n in x.shape))
    width, stride = b.pick((2, 2), (3, 2), (3, 1))
    shape = x.shape[:-2] + [(n + (2 - width)) // stride + 1 for n in x.shape[-2:]]
    arguments = f"{x}, {[width] * 2}, {[stride] * 2}, [1, 1]"
    if b.chance(0.5):
        return b.op(f"max_pool2d({arguments})", x, shape=shape)
    bounds = x.bounds.off_by(x.bounds.error + EPSILON * x.bounds.largest)
    return b.op(f"avg_pool2d({arguments})", x, bounds, shape)


@step(1)
def resample(b, x):
    d = any_dim(b, x)
    n, count = x.shape[d].least, b.extent(2 * x.shape[d].most)
    require(n and count.least)
    scale = n / (count.most + 1)
    places = b.line(f"mul(convert_element_type(iota({count}), torch.float32), {scale})")
    index = b.pick(
        f"convert_element_type({places}, torch.int64)",
        f"remainder(abs(sub(iota({count}), 3)), {n})",
    )
    return b.op(f"index({x}, [{'None, ' * d}{index}])", x, shape=changed(x.shape, d, count))


# Indices from data


def indices(b, shape, n, wraps=False):
    require(n.least)
    computed = [v for v in b.pool if v.dtype == "i64" and v.shape == list(shape)]
    if computed and b.chance(0.7):
        return b.line(f"remainder({b.pick(*computed)}, {n})")
    if len(shape) == 1 and shape[0].most <= n.least and b.chance(0.4):
        room = n.least - shape[0].most
        if b.chance(0.5):
            return b.line(f"iota({shape[0]}, start={b.random.randint(0, room)})")
        start = b.input([], "i64", (-n.least if wraps else 0, size(room + 1)))
        return b.line(f"add(iota({shape[0]}), {start})")
    return b.input(shape, b.pick("i64", "i64", "i32"), (-n.least if wraps else 0, n))


def index_extent(b, n):
    return b.pick(ONE, n, b.extent(2 * n.most))


@step(4)
def gather(b, x):
    d = any_dim(b, x)
    shape = changed(x.shape, d, index_extent(b, x.shape[d]))
    if b.chance(0.4):
        return b.op(f"gather({x}, {d}, {indices(b, shape, x.shape[d])})", x, shape=shape)
    index = [None] * d + [indices(b, [shape[d]], x.shape[d], wraps=True)]
    if d + 1 < len(shape) and b.chance(0.3):
        index.append(indices(b, [shape[d]], shape.pop(d + 1)))
    return b.op(f"index({x}, [{', '.join(map(str, index))}])", x, shape=shape)


def scattering(b, x, mark, adds=False):
    d = any_dim(b, x)
    shape = changed(x.shape, d, index_extent(b, x.shape[d]))
    y = b.operand(shape, x.dtype, broadcasts=False)
    adds = adds or (b.chance(0.4) and x.dtype != "b8")
    bounds = x.bounds + y.bounds.summed(shape[d].most) if adds else x.bounds | y.bounds
    if b.chance(0.5):
        index = "None, " * d + str(indices(b, [shape[d]], x.shape[d], wraps=True))
        return f"index_put{mark}({x}, [{index}], {y}, {adds})", bounds
    name, last = b.pick(("scatter", y), ("scatter", 1), ("scatter_reduce", f"{y}, 'amax'"))
    name, last = ("scatter_add", y) if adds else (name, last)
    return f"{name}{mark}({x}, {d}, {indices(b, shape, x.shape[d])}, {last})", bounds | Bounds(1)


@step(3)
def scatter(b, x):
    text, bounds = scattering(b, x, "")
    return b.op(text, x, bounds)


@step(1)
def accumulate(b, x):
    """Scatters whose results are only added up, as the gradients of embeddings are."""
    x = real(b, x)
    for _ in range(b.pick(1, 2)):
        base = b.operand(x.shape, x.dtype, broadcasts=False)
        text, bounds = scattering(b, base, "", adds=True)
        first, second = b.random.sample([x, b.op(text, x, bounds)], 2)
        x = b.op(f"add({first}, {second})", x, first.bounds + second.bounds)


@step(1)
def crowd(b, x):
    """So many additions into a small target that it is kept in copies."""
    require(len(x.shape) == 2 and x.is_float and x.shape[0].least and b.chance(0.5))
    require(elements(x.shape) <= 4096 and x.shape[1].least >= 8)
    count = size(2**18 // x.shape[1].least + b.pick(1, 2, 8))
    index, y = indices(b, [count], x.shape[0], wraps=True), b.input([count, ONE], x.dtype)
    bounds = x.bounds + y.bounds.summed(count.most)
    return b.op(f"index_put({x}, [{index}], {y}, True)", x, bounds)


@step(1)
def spread(b, x):
    """Many additions along the fastest dimension, whose sum is then kept turned."""
    x = real(b, x)
    require(len(x.shape) > 1 and x.shape[-1].least)
    count = size(4 * x.shape[-1].most + b.pick(0, 1, 8))
    y = b.input([*x.shape[:-1], count], x.dtype)
    index = "None, " * (len(x.shape) - 1) + str(indices(b, [count], x.shape[-1], wraps=True))
    bounds = x.bounds + y.bounds.summed(count.most)
    return arithmetic(b, b.op(f"index_put({x}, [{index}], {y}, True)", x, bounds))


@step(1)
def fold(b, x):
    """The backward pass of `unfold`."""
    x, d, width, stride = number(b, x), any_dim(b, x), b.pick(2, 3, 4, 8), b.pick(1, 2, 4)
    require(x.shape[d].least >= width)
    count = ((x.shape[d] + -width) // stride + 1) * width
    index = b.line(f"flatten(unfold(iota({x.shape[d]}), 0, {width}, {stride}))")
    y = b.operand(changed(x.shape, d, count), x.dtype, broadcasts=False)
    bounds = x.bounds + y.bounds.summed(width)
    return b.op(f"index_put({x}, [{'None, ' * d}{index}], {y}, True)", x, bounds)


@step(1)
def one_hot(b, x):
    x, d = number(b, x), any_dim(b, x)
    index = indices(b, changed(x.shape, d, ONE), x.shape[d])
    zeros = f"full({x.shape}, 0, dtype=torch.{TORCH_NAMES[x.dtype]})"
    y = b.op(f"scatter({zeros}, {d}, {index}, 1)", x, Bounds(1))
    scale = b.operand(changed(x.shape, d, ONE), x.dtype)
    y = b.op(f"mul({y}, {scale})", x, y.bounds * scale.bounds)
    y = b.cast(total(b, y, [d], True), x.dtype)
    return b.op(f"sub({x}, {y})", x, x.bounds + y.bounds)


# Mutation


@step(7)
def mutate(b, x):
    inputs = [v for v in b.pool if "x" in v.name]
    whole = x = b.pick(*inputs) if b.chance(0.7) else x
    while b.chance(0.35):
        x = b.pick(permute, sliced, sliced, select)(b, x)
    require(x.is_writable and not x.dtype.startswith("f8"))
    if b.chance(0.35):
        text, bounds = scattering(b, x, "_")
    elif b.chance(0.3):
        y = b.pick(scatter, replace_slice)(b, x)
        if b.chance(0.5):
            b.pick(arithmetic, reduce, scan)(b, b.pick(x, y, y))
        text, bounds = f"copy_({x}, {y})", y.bounds
    else:
        y = b.operand(x.shape, x.dtype)
        adds = b.chance(0.5) and x.dtype != "b8"
        text = f"{'add_' if adds else 'copy_'}({x}, {y})"
        bounds = x.bounds + y.bounds if adds else y.bounds
    vars(x.bounds).update(vars(x.bounds | bounds.rounded(x.dtype)))
    b.line(text, mark="_")
    if "x" not in whole.name or b.chance(0.5):
        b.view(f"alias({whole})", whole, whole.shape)
