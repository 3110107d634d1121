"""A golden case: a graph whose comments say what to feed it and what to expect of it.

docs/testing.md describes the format.
"""

import ast
import hashlib
import math
import re
import zlib
from pathlib import Path

import numpy as np
from tensors import DTYPES, Tensor, mantissa_bits

CASES = Path(__file__).resolve().parent / "cases"
SEED = 7
STORED_ELEMENTS = 128
TEXT_SUFFIXES = {"graph": ".graph", "ir": ".ir", "cuda": ".cu", "source": ".cu", "error": ".err"}
TEXT_SUFFIXES |= {"launches": ".launches"}
DIRECTIVE = re.compile(r"^# (expect|dims|schedule|compare|input \w+): *(.*?) *$", re.MULTILINE)

SPECIAL_FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, -2.5, 1e-6, -1e-6, 20.0, -20.0, 100.0]
SPECIAL_FLOATS += [-100.0, 6e4, math.inf, -math.inf, math.nan]


def splitmix64(seed, count):
    with np.errstate(over="ignore"):
        z = np.uint64(seed) + np.arange(1, count + 1, dtype="u8") * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        return z ^ z >> np.uint64(31)


def draw(recipe, dtype, count, seed):
    """Only exactly rounded arithmetic is used, so that every machine draws the same numbers."""
    words = splitmix64(seed, count)
    is_float = mantissa_bits(dtype) is not None
    if recipe.startswith("["):
        names = {"inf": math.inf, "nan": math.nan, "__builtins__": {}}
        return np.resize(np.array(eval(recipe, names)).ravel(), count)
    if recipe == "special":
        if is_float:
            pool = SPECIAL_FLOATS
        else:
            limits = np.iinfo(DTYPES[dtype][1])
            pool = [0, 1, -1, 2, -3, 7, 64, limits.min, limits.min + 1, limits.max]
        return np.array(pool)[words % np.uint64(len(pool))]
    kind, _, arguments = recipe.partition("(")
    if kind not in ("normal", "range") or not arguments:
        raise ValueError(f"'{recipe}' is not normal(MEAN, SPREAD), range(LO, HI), special or [...]")
    a, b = ast.literal_eval("(" + arguments)
    if kind == "normal":
        quarters = words.view("<u2").reshape(count, 4).sum(axis=1) / 65536
        return a + b * (quarters - 2) * math.sqrt(3)
    if is_float:
        return a + (b - a) * ((words >> np.uint64(11)) / 2**53)
    return a + (words % np.uint64(b - a)).astype("i8")


class Case:
    def __init__(self, path):
        self.path = path
        self.name = str(path.relative_to(CASES).with_suffix(""))
        self.text = path.read_text()
        self.directives = DIRECTIVE.findall(self.text)
        self.expects = " ".join(self.all("expect") or ["values"]).replace(",", " ").split()
        for word in self.expects:
            if word != "values" and word not in TEXT_SUFFIXES:
                raise ValueError(f"{path}: cannot expect '{word}'")
        self.sizes = [line.replace(",", " ").split() for line in self.all("dims") or [""]]
        self.values_path = path.with_suffix(".values")

    def all(self, key):
        return [value for name, value in self.directives if name == key]

    def graphs(self):
        """Of a case with several: yields the title, the text and the flags of each compilation."""
        for section in re.split(r"^# graph: ", self.text, flags=re.MULTILINE)[1:]:
            title, _, text = section.partition("\n")
            for flags in ["", *re.findall(r"^# also: (.*)$", text, re.MULTILINE)]:
                yield f"{title} {flags}".strip(), text, flags.split()

    def digest(self):
        """Of all that the values depend on, so that stale ones are noticed."""
        code = [line for line in self.text.splitlines() if line.strip()[:1] not in ("", "#")]
        feeding = [pair for pair in self.directives if pair[0].startswith(("dims", "input"))]
        return hashlib.sha256(repr((code, feeding)).encode()).hexdigest()[:16]

    def make_input(self, name, dtype, shape, broadcast=()):
        """`broadcast` lists the dimensions whose stride is zero."""
        usual = {"b8": "range(0, 2)", "u8": "range(0, 10)"}.get(dtype, "range(-9, 10)")
        usual = "normal(0, 1)" if mantissa_bits(dtype) else usual
        recipe = (self.all(f"input {name}") or [usual])[0]
        own = [min(size, 1) if at in broadcast else size for at, size in enumerate(shape)]
        parts = 2 if dtype == "c64" else 1
        numbers = draw(recipe, dtype, math.prod(own) * parts, zlib.crc32(name.encode()))
        if dtype == "c64":
            numbers = numbers.astype("f8").view("c16")
        numbers = np.broadcast_to(numbers.reshape(own), shape).ravel()
        return Tensor.from_numbers(dtype, shape, numbers)


def find_cases(patterns):
    cases = [Case(path) for path in sorted(CASES.rglob("*.fx"))]
    for pattern in patterns:
        if not any(pattern in case.name for case in cases):
            raise SystemExit(f"no golden case has '{pattern}' in its name")
    return [case for case in cases if not patterns or any(p in case.name for p in patterns)]
