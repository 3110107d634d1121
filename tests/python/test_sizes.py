"""Sizes that change from call to call: through floats, behind divisions, and in few variants."""

import math
import unittest
import warnings

import torch
from torch import nn
from torch.testing import assert_close

import fxcc
from fxcc.backend import Backend

ROUNDED = {
    "a quarter": lambda n: int(n * 0.25),
    "a third": lambda n: int(n * (1 / 3)),
    "just short of an integer": lambda n: int(n * 0.58),
    "regrouped by SymPy": lambda n: math.ceil(n * 0.1 * 3),
    "ceiling": lambda n: math.ceil(n / 4),
    "floor": lambda n: math.floor((n - 1) / 3 + 0.5),
    "to even": lambda n: round(n / 2),
    "floor division": lambda n: int(n // 1.5),
    "square root": lambda n: int(math.sqrt(n)),
    "power": lambda n: int(n**0.75),
    "power of two": lambda n: 2 ** math.floor(math.log2(n)),
    "clamped": lambda n: max(min(int(n * 0.7), 12), 8),
    "remainder": lambda n: int(n * 0.9) % 5 + 2,
}


def images(*sizes, **options):
    return [torch.randn(2, 4, n, n + 3, **options) for n in sizes]


class ThroughTheBackend(unittest.TestCase):
    def agree(self, function, inputs, **options):
        """Results and gradients are eager's, and nothing is left to PyTorch."""

        def outcome(f, x):
            y = f(x)
            return y, torch.autograd.grad(y.square().sum(), x) if x.requires_grad else None

        torch.compiler.reset()
        warnings.simplefilter("error", fxcc.FallbackWarning)
        backend = Backend(host_device="emu")
        compiled = torch.compile(function, backend=backend, **options)
        for x in inputs:
            assert_close(outcome(compiled, x), outcome(function, x), rtol=1e-4, atol=1e-4)
        self.assertEqual(backend.fallbacks, [])

    def setUp(self):
        torch.manual_seed(0)

    def test_a_rounded_size_in_training(self):
        rows = [torch.randn(3, n, requires_grad=True) for n in (21, 10, 50, 16)]
        for name, size in ROUNDED.items():
            with self.subTest(name):
                self.agree(lambda x, f=size: x[:, : f(x.shape[1])].sin() * 2, rows, dynamic=True)

    def test_resizing_by_a_factor(self):
        for mode, factor in ("bilinear", 0.5), ("nearest", 1 / 3), ("bicubic", 1.3), ("area", 0.7):
            with self.subTest(mode):
                resize = nn.Upsample(scale_factor=factor, mode=mode)
                self.agree(resize, images(16, 21, 13, requires_grad=True))

    def test_a_strided_convolution_in_training(self):
        model = nn.Sequential(nn.Conv2d(4, 8, 3, 2, 1), nn.Tanh(), nn.Conv2d(8, 4, 3, 3))
        self.agree(model, images(12, 16, 21, requires_grad=True))

    def test_windows_in_training(self):
        for layer in (
            nn.MaxPool2d(3, 2, ceil_mode=True),
            nn.AvgPool2d(3, 2, 1, count_include_pad=False),
            nn.ConvTranspose2d(4, 4, 3, 2, 1, 1),
            nn.Conv2d(4, 4, 3, 2, 1, groups=4),
        ):
            with self.subTest(type(layer).__name__):
                self.agree(layer, images(8, 11, requires_grad=True), dynamic=True)

    def test_a_symbol_behind_a_division_is_read_where_it_is_stated(self):
        for stated, n in ('x: "f32[n]"', torch.ones(10)), ('x: "Sym(n)"', 10):
            graph = f'def forward(half: "f32[(n + 1)//2]", {stated}):\n    return add(half, n)'
            self.assertEqual(fxcc.compile(graph)(torch.zeros(5), n).tolist(), [10] * 5)

    def test_adaptive_pooling_in_training(self):
        for pool in nn.AdaptiveAvgPool2d((7, 3)), nn.AdaptiveMaxPool2d((7, 3)):
            with self.subTest(type(pool).__name__):
                self.agree(pool, images(10, 5, 14, 23, requires_grad=True), dynamic=True)


if __name__ == "__main__":
    unittest.main()
