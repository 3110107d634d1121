"""Products that eager has a kernel of its own for on a GPU: 8-bit, widened and grouped."""

import itertools
import unittest

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import fxcc
from fxcc.backend import Backend

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


def compiled(function, *inputs):
    return fxcc.compile(make_fx(function)(*inputs).print_readable(False, include_stride=True))


def whole(*sizes, dtype):
    """Small integers, whose sums are exact in any order."""
    return torch.randint(-3, 4, sizes, device="cuda").to(dtype)


def powers(*sizes):
    return 2.0 ** torch.randint(-3, 1, sizes, device="cuda")


@unittest.skipUnless(
    torch.cuda.is_available() and torch.cuda.get_device_capability() >= (9, 0), "it needs sm_90"
)
class OnCuda(unittest.TestCase):
    def agree(self, function, *inputs):
        with self.subTest(inputs=[(t.dtype, *t.shape) for t in inputs]):
            got, wanted = compiled(function, *inputs)(*inputs), function(*inputs)
            assert_close(got, wanted, rtol=0, atol=0, check_stride=True)

    def test_scaled(self):
        for rows, by_row in itertools.product((1, 5, 200), (False, True)):
            scales = (powers(rows, 1), powers(1, 96)) if by_row else (powers(), powers())
            x, w = whole(rows, 80, dtype=torch.half), whole(96, 80, dtype=E4M3).T

            def products(x, w, a, b, bias):
                return (
                    torch._scaled_mm(x.to(E4M3), w, a, b, bias, None, torch.bfloat16),
                    torch._scaled_mm(x.to(E5M2), w, a, b, None, None, torch.bfloat16, True),
                    torch._scaled_mm(x.to(E4M3), w, a, b, out_dtype=torch.half),
                    torch._scaled_mm(x.to(E4M3), w, a, b, out_dtype=torch.float32),
                )

            self.agree(products, x, w, *scales, whole(96, dtype=torch.bfloat16))

    def test_a_scaled_result(self):
        """Some releases of PyTorch drop `scale_result`, so they are given it as a factor's."""
        x, w = whole(48, 32, dtype=E4M3), whole(64, 32, dtype=E4M3).T
        a, b, c = (torch.tensor(value, device="cuda") for value in (2.0, 4.0, 0.5))
        product = compiled(
            lambda x, w, a, b, c: torch._scaled_mm(x, w, a, b, None, c), x, w, a, b, c
        )
        wanted = torch._scaled_mm(x, w, a * c, b)
        assert_close(product(x, w, a, b, c).float(), wanted.float(), rtol=0, atol=0)

    def test_integers(self):
        for rows, depth, columns in (17, 8, 8), (64, 64, 64), (200, 136, 72):
            x, w = (
                torch.randint(-128, 128, (n, depth), device="cuda").char() for n in (rows, columns)
            )
            self.agree(torch._int_mm, x, w.T)
        x, w = (torch.randint(-128, 128, s, device="cuda").char() for s in ((3, 50), (50, 7)))
        assert_close(
            compiled(torch._int_mm, x.cpu(), w.cpu())(x, w), (x.double() @ w.double()).int()
        )

    def test_wider_results(self):
        for rows in 2, 100:
            x, w = whole(rows, 512, dtype=torch.bfloat16), whole(512, 72, dtype=torch.bfloat16)
            self.agree(lambda x, w: torch.mm(x, w, torch.float32), x, w)

    def test_groups(self):
        for dtype, (rows, groups) in itertools.product(
            (torch.bfloat16, torch.float32), ((8, 40), (640, 3), (1000, 70))
        ):
            ends = torch.randint(rows // 8 + 1, (groups,), device="cuda").sort()[0].int() * 8
            ends[-1] = rows
            x, w = whole(rows, 200, dtype=dtype), whole(groups, 2184, 200, dtype=dtype)
            y = whole(rows, 2184, dtype=dtype)

            def products(x, w, y, ends):
                return (
                    torch._grouped_mm(x, w.mT, ends),
                    torch._grouped_mm(y, w, ends),
                    torch._grouped_mm(y.T, x, ends),
                    torch._grouped_mm(w, x.T, ends),
                )

            self.agree(products, x, w, y, ends)

    def test_the_backend_leaves_large_groups_to_pytorch(self):
        def layer(x, w, ends):
            return torch._grouped_mm(x.relu(), w.mT, offs=ends).relu()

        for rows, left in (2, []), (4096, ["aten._grouped_mm.default"]):
            x, w = whole(rows, 64, dtype=torch.bfloat16), whole(4, 64, 64, dtype=torch.bfloat16)
            ends = torch.arange(1, 5, dtype=torch.int32, device="cuda") * rows // 4
            torch.compiler.reset()
            backend = Backend()
            assert_close(torch.compile(layer, backend=backend)(x, w, ends), layer(x, w, ends))
            self.assertEqual([fallback.op for fallback in backend.fallbacks], left)

    def test_a_replay_reads_the_offsets_anew(self):
        for rows in 2, 300:
            x, w = whole(rows, 64, dtype=torch.bfloat16), whole(4, 64, 64, dtype=torch.bfloat16)
            ends = torch.full((4,), rows, dtype=torch.int32, device="cuda")
            product = compiled(lambda x, w, ends: torch._grouped_mm(x, w, ends), x, w, ends)
            product(x, w, ends)
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                y = product(x, w, ends)
            ends[:3] = torch.tensor([0, 1, 1])
            graph.replay()
            assert_close(y, torch._grouped_mm(x, w, ends), rtol=0, atol=0)
