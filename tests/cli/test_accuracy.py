"""The device functions that stand in for CUDA's, over their whole ranges and against doubles."""

import math
import random
import struct
import unittest

from command import CommandTest, has_gpu

DEVICES = ["emu", "cuda"] if has_gpu() else ["emu"]
LARGEST = float.fromhex("0x1.fffffep127")
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan, -math.nan, LARGEST, -LARGEST]


def single(x):
    return struct.unpack("f", struct.pack("f", x))[0]


def ulp(x):
    return max(math.ulp(x) * 2**29, 2**-149)


def sweep(end):
    """Steps from -end to end, and values of every magnitude."""
    draw = random.Random(1)
    steps = [end * (i / 10000 - 1) for i in range(20000)]
    scales = [draw.choice([-1, 1]) * 2 ** draw.uniform(-149, 127) for _ in range(4000)]
    return [single(x) for x in steps + scales] + SPECIAL


class Accuracy(CommandTest):
    def assert_near(self, formulas, xs, width=1):
        """A formula maps to its true value for a row of x, and to its error bound there."""
        shape = [len(xs) // width, width]
        graph = f'def forward(x: "f32{shape}"):\n    return ({", ".join(formulas)},)\n'
        rows = [xs[at : at + width] for at in range(0, len(xs), width)]
        for device in DEVICES:
            results = self.results(graph, device=device, x=("F32", shape, xs))
            for i, (formula, (exact, bound)) in enumerate(formulas.items()):
                for row, got in zip(rows, results[f"out{i}"][2], strict=True):
                    want = exact(*row)
                    if repr(got) != repr(want) and not abs(got - want) < bound(want):
                        self.fail(f"{device}: {formula} of {row[:3]} is {got}, not {want}")

    def test_what_is_added_to_one_is_within_ulps_of_one(self):
        formulas = {
            "add(erf(x), 1)": (lambda x: math.erf(x) + 1, lambda _: 2**-22),
            "add(tanh(x), 1)": (lambda x: math.tanh(x) + 1, lambda _: 2**-22),
            "rsub(square(tanh(x)), 1)": (lambda x: 1 - math.tanh(x) ** 2, lambda _: 2**-21),
        }
        self.assert_near(formulas, sweep(10))

    def test_another_reader_keeps_the_digits_near_zero(self):
        for name in "erf", "tanh":
            graph = f'def forward(x: "f32[1]"):\n    y = {name}(x)\n    return add(y, 1), neg(y)\n'
            got = self.results(graph, device="emu", x=("F32", [1], [2**-40]))["out1"][2][0]
            self.assertAlmostEqual(-got / getattr(math, name)(2**-40), 1, delta=2**-22)

    def test_sigmoid_and_silu_reach_the_subnormals(self):
        def above_one(x):
            return math.inf if -x > math.log(LARGEST) else 1 + math.exp(-x)

        formulas = {
            "sigmoid(x)": (lambda x: 1 / above_one(x), lambda y: 4 * ulp(y)),
            "silu(x)": (lambda x: x / above_one(x), lambda y: 5 * ulp(y)),
        }
        self.assert_near(formulas, sweep(100))

    def test_a_mean_is_its_sum_divided_exactly(self):
        for count in 3, 7, 49:
            tops = [x for x in sweep(1000)[::8] + SPECIAL if x and not abs(x) < 2**-100]
            formulas = {
                "mean(x, [1])": (lambda x, *zeros: single(x / (len(zeros) + 1)), lambda _: 0)
            }
            self.assert_near(
                formulas, [x for top in tops for x in [top] + [0] * (count - 1)], count
            )

    def test_a_warp_finds_any_maximum(self):
        def greatest(*row):
            return math.nan if any(map(math.isnan, row)) else max(row)

        rows = [
            [top if at == place else rest for at in range(256)]
            for top in [*SPECIAL, -1.5, 2**-149]
            for rest in (-2.0, -math.inf)
            for place in (0, 77, 255)
        ]
        formulas = {"amax(x, [1])": (greatest, lambda _: 0)}
        self.assert_near(formulas, [x for row in rows for x in row], 256)


if __name__ == "__main__":
    unittest.main()
