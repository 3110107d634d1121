"""Bundles, tuning and determinism."""

import unittest
from pathlib import Path

import torch
from test_calls import SOFTMAX
from torch.testing import assert_close

import fxcc

PLACE = "cuda" if torch.cuda.is_available() else "cpu"
BUNDLE = Path(__file__).resolve().parents[1] / "bundles/v1_kernels.fxb"


class Options(unittest.TestCase):
    def test_a_bundle_runs(self):
        x, picks = torch.zeros(3, 40000, device=PLACE), torch.tensor([9, 0, 4], device=PLACE)
        table = torch.arange(80, device=PLACE).view(10, 8).half()
        steps = torch.zeros(3, dtype=torch.int32, device=PLACE)
        best, _, running, _, rows = fxcc.compile(BUNDLE.read_bytes())(x, picks, table, steps)
        self.assertTrue(((best > 0.99) & (best < 1)).all())
        assert_close(running, table[picks].cumsum(1))
        self.assertEqual((rows, steps.tolist()), (3, [1, 1, 1]))

    def test_tuning_keeps_the_result(self):
        x = torch.randn(64, 64, device=PLACE)
        assert_close(fxcc.compile(SOFTMAX, tune=True)(x), x.softmax(-1))
        with self.assertRaisesRegex(fxcc.ArgumentError, "no schedule or tuning"):
            fxcc.compile(BUNDLE.read_bytes(), tune=True)

    def test_determinism_refuses_float_atomics_only(self):
        text = 'def forward(x: "T[4]", at: "i64[4]"):\n    y = index_add(x, 0, at, x)\n    return y'
        x, at = torch.arange(4, device=PLACE), torch.tensor([1, 1, 3, 1], device=PLACE)
        counted = fxcc.compile(text.replace("T", "i64"), deterministic=True)(x, at)
        assert_close(counted, x.index_add(0, at, x))
        with self.assertRaisesRegex(fxcc.UnsupportedError, "'y' .* not deterministic"):
            fxcc.compile(text.replace("T", "f32"), deterministic=True)(x.float(), at)
