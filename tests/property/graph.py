"""A random graph under construction, and how closely two devices must agree on each of its values.

Inputs are small multiples of a quarter, so most sums and products are exact in any order and must
be equal. Only exact values reach comparisons and integers; the others carry a bound of their error.
"""

import math
import re
from dataclasses import dataclass, field, replace

RUNS = 2  # a symbolic graph runs at this many sets of sizes
MANTISSAS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52, "f8e4m3fn": 3, "f8e5m2": 2}
LARGEST = {"b8": 1, "u8": 255, "i8": 2**7, "i16": 2**15, "i32": 2**31, "i64": 2**63}
LARGEST |= {"f16": 3e4, "bf16": 1e15, "f32": 1e15, "f64": 1e15, "f8e4m3fn": 400, "f8e5m2": 3e4}
TORCH_NAMES = {"b8": "bool", "u8": "uint8", "i8": "int8", "i16": "int16", "i32": "int32"}
TORCH_NAMES |= {"i64": "int64", "f16": "float16", "bf16": "bfloat16", "f32": "float32"}
TORCH_NAMES |= {"f64": "float64", "f8e4m3fn": "float8_e4m3fn", "f8e5m2": "float8_e5m2"}
NAME = re.compile(r"\bg\d+[xv]\d+\b")
MOST_ELEMENTS = 80_000
ROLES = {"donated": "donate", "constant": "constant"}  # of inputs, and their flags


class UnfitError(Exception):
    """The step does not suit its operands; another is drawn."""


def require(condition):
    if not condition:
        raise UnfitError


@dataclass(frozen=True)
class Size:
    values: tuple  # in each run
    text: str = field(compare=False)
    factors: tuple = field(default=(), compare=False)

    def __repr__(self):
        return self.text

    def __add__(self, other):
        return self.combine("+", other, int.__add__)

    def __mul__(self, other):
        return replace(self.combine("*", other, int.__mul__), factors=(self, size(other)))

    def __floordiv__(self, other):
        return self.combine("//", other, int.__floordiv__)

    def combine(self, sign, other, operation):
        other = size(other)
        values = tuple(map(operation, self.values, other.values))
        return Size(values, f"({self} {sign} {other})" if len(set(values)) > 1 else str(values[0]))

    @property
    def least(self):
        return min(self.values)

    @property
    def most(self):
        return max(self.values)


def size(n):
    return n if isinstance(n, Size) else Size((n,) * RUNS, str(n))


ONE = size(1)


def elements(shape):
    return math.prod(n.most for n in shape)


@dataclass
class Bounds:
    """Views of one storage share theirs."""

    largest: float
    step: float = 1  # exact values are multiples of it
    absolute: float = 0
    relative: float = 0
    has_specials: bool = False

    @property
    def error(self):
        return self.absolute + self.relative * self.largest

    def __or__(self, other):
        return Bounds(
            max(self.largest, other.largest),
            min(self.step, other.step),
            max(self.absolute, other.absolute),
            max(self.relative, other.relative),
            self.has_specials or other.has_specials,
        )

    def __add__(self, other):
        errors = self.error + other.error
        return replace(self | other, largest=self.largest + other.largest).off_by(errors)

    def __mul__(self, other):
        # An infinity times what may or may not be zero has no one answer.
        require(not (self.has_specials and other.error) and not (other.has_specials and self.error))
        return Bounds(
            self.largest * other.largest,
            self.step * other.step,
            self.absolute * other.largest + other.absolute * self.largest,
            self.relative + other.relative,
            self.has_specials or other.has_specials,
        )

    def off_by(self, error):
        return replace(self, absolute=error, relative=0)

    def summed(self, count):
        count = max(count, 1)
        return replace(self, largest=self.largest * count).off_by(self.error * 2 * count**0.5)

    def rounded(self, dtype):
        if dtype not in MANTISSAS:
            require(not self.error and not self.has_specials)
            wraps = self.largest >= LARGEST[dtype] or dtype == "u8"
            return Bounds(LARGEST[dtype] if wraps else max(self.largest, 1))
        result, ulp = replace(self), 2.0 ** -MANTISSAS[dtype]
        if self.error or self.largest / self.step > 2 ** max(23, MANTISSAS[dtype]):
            require(not dtype.startswith("f8"))
            result.absolute += min(ulp, 2**-23) * 2 * self.largest + (dtype == "f16") * 2**-24
            result.relative += ulp
        result.largest *= 1 + ulp
        require(result.largest < LARGEST[dtype] and result.error < 0.2 * result.largest)
        return result


@dataclass
class Value:
    name: str
    dtype: str
    shape: list
    bounds: Bounds
    is_writable: bool = True

    def __repr__(self):
        return self.name

    @property
    def is_float(self):
        return self.dtype in MANTISSAS


@dataclass
class Input:
    value: Value
    strides: list
    low: int  # its numbers are the multiples of `step` from `low` to below `high`
    high: Size
    step: float
    has_specials: bool
    misalignment: int  # in elements
    role: str = ""

    @property
    def is_static(self):
        sizes = [*self.value.shape, *filter(None, self.strides), self.high]
        return all(n.least == n.most for n in sizes)

    def declaration(self):
        return f'{self.value}: "{self.value.dtype}{self.value.shape}{self.strides}"'


@dataclass
class Graph:
    symbols: dict = field(default_factory=dict)
    inputs: list = field(default_factory=list)
    lines: list = field(default_factory=list)  # (name, expression); a mutation's name starts "_"
    outputs: list = field(default_factory=list)

    def __add__(self, other):
        return Graph(
            self.symbols | other.symbols,
            self.inputs + other.inputs,
            self.lines + other.lines,
            self.outputs + other.outputs,
        )

    def pruned(self):
        used, lines = {NAME.match(value.name)[0] for value in self.outputs}, []
        for name, expression in reversed(self.lines):
            if name in used or name.startswith("_"):
                used.update(NAME.findall(expression))
                lines.insert(0, (name, expression))
        inputs = [x for x in self.inputs if x.value.name in used]
        words = re.findall(r"\w+", Graph({}, inputs, lines).text())
        symbols = {name: n for name, n in self.symbols.items() if name in words}
        return Graph(symbols, inputs, lines, self.outputs)

    def marked(self, role):
        return ",".join(x.value.name for x in self.inputs if x.role == role)

    def text(self):
        lines = [f"{name} = {n.values[0]}" for name, n in self.symbols.items()]
        numbers = [f'n_{name}: "Sym({name})"' for name in self.symbols]
        lines.append(f"def forward({', '.join([x.declaration() for x in self.inputs] + numbers)}):")
        lines += [f"    {name} = {expression}" for name, expression in self.lines]
        return "\n".join([*lines, f"    return {self.outputs}", ""])


class Builder:
    EXTENTS = (1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 12, 16, 16, 24, 31, 32, 33, 40, 48, 64, 64, 65)
    EXTENTS += (96, 100, 127, 128, 200, 256, 257, 384, 768, 1000, 1024, 2049, 4096, 8200, 20001)
    DTYPES = ("f32",) * 10 + ("bf16",) * 5 + ("f16",) * 2 + tuple(LARGEST)

    def __init__(self, random, number):
        self.random, self.prefix = random, f"g{number}"
        self.graph, self.pool = Graph(), []
        self.is_symbolic, self.has_specials = self.chance(0.25), self.chance(0.12)

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def extent(self, most):
        n = self.pick(*(n for n in self.EXTENTS if n <= max(most, 1)))
        n = 0 if self.chance(0.004) else self.random.randint(1, n) if self.chance(0.15) else n
        if not (self.is_symbolic and n and self.chance(0.6)):
            return size(n)
        other = self.random.randint((n + 1) // 2, n)
        return self.symbol(self.pick((n, other), (other, n)))

    def symbol(self, values):
        name = f"{self.prefix}s{len(self.graph.symbols)}"
        self.graph.symbols[name] = Size(values, name)
        return self.graph.symbols[name]

    def shape(self):
        if self.chance(0.2):
            width = self.pick(64, 256, 768, 1024, 2048, 4104, 8192, 16384)
            return [self.extent(min(40_000 // width, 100)), size(width)]
        shape, most = [], self.pick(300, 3000, 10_000, 10_000, 25_000, 60_000)
        for _ in range(self.pick(*[1, 2, 2, 2, 3, 3, 4, 4] * 4, 0, 5)):
            shape.append(self.extent(most // max(elements(shape), 1)))
        self.random.shuffle(shape)
        return shape

    def input(self, shape, dtype=None, span=None):
        """With `span`, it holds indices from span[0] to below span[1]."""
        require(elements(shape) <= MOST_ELEMENTS)
        dtype = dtype or self.pick(*self.DTYPES)
        order, strides, stride = list(range(len(shape)))[::-1], [0] * len(shape), ONE
        if self.chance(0.25):
            self.random.shuffle(order)
        for d in order:
            if not self.chance(0.02):
                strides[d] = stride = stride + self.pick(1, 3, 8) if self.chance(0.05) else stride
                stride = stride * (shape[d] if shape[d].most else 1)
        step = 0.25 if dtype in MANTISSAS else 1
        low, high = span or (0 if dtype in ("b8", "u8") else -8, size(2 if dtype == "b8" else 9))
        specials = self.has_specials and dtype in MANTISSAS and self.chance(0.7)
        bounds = Bounds(max(-low, high.most) * step, step, has_specials=specials)
        name = f"{self.prefix}x{len(self.graph.inputs)}"
        value = Value(name, dtype, list(shape), bounds, 0 not in strides)
        shift = self.pick(1, 2, 3) if self.chance(0.1) else 0
        self.graph.inputs.append(Input(value, strides, low, high, step, specials, shift))
        return value

    def line(self, expression, mark=""):
        name = f"{mark}{self.prefix}v{len(self.graph.lines)}"
        self.graph.lines.append((name, expression))
        return name

    def result(self, name, dtype, shape, bounds):
        require(elements(shape) <= MOST_ELEMENTS and len(shape) <= 6)
        self.pool.append(Value(name, dtype, list(shape), bounds.rounded(dtype)))
        return self.pool[-1]

    def op(self, expression, x, bounds=None, shape=None, dtype=None):
        """A new tensor; what is not given is as for `x`."""
        shape = x.shape if shape is None else shape
        return self.result(self.line(expression), dtype or x.dtype, shape, bounds or x.bounds)

    def view(self, expression, x, shape, overlaps=False):
        require(elements(shape) <= MOST_ELEMENTS and len(shape) <= 6)
        writable = x.is_writable and not overlaps
        self.pool.append(Value(self.line(expression), x.dtype, list(shape), x.bounds, writable))
        return self.pool[-1]

    def cast(self, x, dtype):
        if x.dtype == dtype:
            return x
        # A float outside an integer's range has no defined conversion.
        require(dtype in (*MANTISSAS, "b8") or not x.is_float or dtype != "u8")
        require(dtype in (*MANTISSAS, "b8") or not x.is_float or x.bounds.largest < LARGEST[dtype])
        return self.op(f"convert_element_type({x}, torch.{TORCH_NAMES[dtype]})", x, dtype=dtype)

    def operand(self, shape, dtype, broadcasts=True):
        """An earlier value or a new input that has the shape, or broadcasts to it."""

        def fits(other):
            pairs = zip(other[::-1], shape[::-1], strict=False)
            narrower = len(other) <= len(shape) and all(a in (b, ONE) for a, b in pairs)
            return narrower if broadcasts else other == list(shape)

        earlier = [value for value in self.pool if fits(value.shape)]
        if earlier and self.chance(0.55):
            return self.cast(self.pick(*earlier), dtype)
        if broadcasts and self.chance(0.6):
            shape = [self.pick(n, ONE) for n in shape[self.random.randint(0, len(shape)) // 2 :]]
        # Symbols that only the graph's ops show to be equal.
        shape = [
            self.symbol(n.values) if n.least < n.most and self.chance(0.2) else n for n in shape
        ]
        self.pool.insert(0, self.input(shape, dtype))
        return self.pool[0]

    def attempt(self, step):
        x = self.pool[-1] if self.chance(0.6) else self.pick(*self.pool)
        lines, pool = len(self.graph.lines), list(self.pool)
        try:
            step(self, self.cast(x, "f32") if x.dtype.startswith("f8") else x)
        except UnfitError:
            self.graph.lines[lines:], self.pool = [], pool
            return False
        return True

    def build(self, steps):
        self.pool.append(self.input(self.shape()))
        for _ in range(self.pick(1, 2, 3, 3, 4, 5, 6, 9)):
            any(self.attempt(self.pick(*steps)) for _ in range(20))
        text = " ".join(expression for _, expression in self.graph.lines)
        for value in self.pool:
            is_used = re.search(re.escape(value.name) + r"(?!\d)", text)
            if not is_used or ("v" in value.name and self.chance(0.12)):
                self.graph.outputs.append(value)
        if self.chance(0.3):
            self.mark_inputs()
        return self.graph.pruned()

    def mark_inputs(self):
        mutates = any(name.startswith("_") for name, _ in self.graph.lines)
        for x in self.graph.inputs:
            x.role = self.pick("", "donated", "constant" if x.is_static and not mutates else "")
