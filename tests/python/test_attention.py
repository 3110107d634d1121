"""Attention under the backend: one op in both passes, whose gradients are those of its own mask."""

import itertools
import unittest
from unittest import mock

import torch
import torch.nn.functional as F
from test_backend import Case
from test_backend_promises import INTERNAL, failing

import fxcc
from fxcc import _native

aten = torch.ops.aten
CHANCE, FEATURES = 0.25, 24
FLAVOURS = {
    "cudnn": lambda q, k, v, b: aten._scaled_dot_product_cudnn_attention(q, k, v, b, True, CHANCE),
    "flash": lambda q, k, v, _: aten._scaled_dot_product_flash_attention(q, k, v, CHANCE),
    "efficient": lambda q, k, v, b: aten._scaled_dot_product_efficient_attention(
        q, k, v, b, True, CHANCE
    ),
}


def repeated(x, times):
    return x[:, :, None].expand(-1, -1, times, -1, -1).flatten(1, 2)


class OnCpu(Case):
    def leaves(self, *shapes, dtype=torch.bfloat16):
        return [self.randn(*shape, dtype=dtype, requires_grad=True) for shape in shapes]

    def gradients_are(self, result, wanted, leaves):
        weights = torch.randn_like(result)
        found = [result, *torch.autograd.grad(result, leaves, weights)]
        exact = [wanted, *torch.autograd.grad(wanted, leaves, weights.to(wanted.dtype))]
        for got, want in zip(found, exact, strict=True):
            self.assertLess((got - want).norm().item(), 0.02 * want.norm().item())
        self.assertEqual(self.ops_in_pytorch(), [])

    def test_gradients_are_those_of_the_mask_that_was_drawn(self):
        sizes = (torch.bfloat16, 21), (torch.bfloat16, 5), (torch.float32, 21)
        for flavour, (dtype, length) in itertools.product(FLAVOURS, sizes):
            with self.subTest(flavour, dtype=dtype, length=length):
                torch.compiler.reset()
                leaves = self.leaves(
                    *[(8, 4, length, FEATURES)] * 3, (8, 4, length, length), dtype=dtype
                )
                q, k, v, bias = leaves
                if flavour != "efficient":
                    leaves.pop().requires_grad_(False).mul_(flavour == "cudnn")
                attend = self.compile(lambda *args, op=FLAVOURS[flavour]: op(*args)[0])
                identity = (
                    torch.eye(length, FEATURES).to(v).expand_as(v).contiguous().requires_grad_()
                )
                results = []
                for seed, values in (1, v), (1, identity), (2, identity):
                    torch.manual_seed(seed)
                    results.append(attend(q, k, values, bias))
                kept, other = (result[..., :length] != 0 for result in results[1:])
                self.assertAlmostEqual(kept.float().mean().item(), 1 - CHANCE, delta=0.06)
                self.assertFalse(torch.equal(kept, other))
                weights = (q.float() @ k.float().mT / FEATURES**0.5 + bias).softmax(-1)
                self.gradients_are(results[0], weights * kept / (1 - CHANCE) @ v.float(), leaves)

    def test_pytorch_never_takes_over_the_backward_of_fxccs_mask(self):
        leaves = self.leaves(*[(1, 2, 8, 16)] * 3)
        result = self.compile(lambda *qkv: FLAVOURS["efficient"](*qkv, None)[0].sum())(*leaves)
        with (
            mock.patch.object(_native, "launch", failing(INTERNAL)),
            self.assertRaisesRegex(fxcc.Error, "cannot draw the same dropout mask"),
        ):
            result.backward()

    def test_a_stride_does_not_spell_it_out(self):
        def function(q, k, v):
            return F.scaled_dot_product_attention(q, k.mT, v, sees.expand(2, 1, 16, 16))

        sees = torch.arange(16, device=self.place).view(16, 1) != 3
        leaves = self.leaves((2, 2, 16, 8), (2, 2, 8, 16), (2, 2, 16, 8))
        result, wanted = self.compile(function)(*leaves), function(*leaves)
        self.assertEqual(result.stride(), wanted.stride())
        self.gradients_are(result, wanted, leaves)
        for graph in self.backend.graphs:
            self.assertRegex(*graph.parts, "_scaled_dot_product")

    def test_neither_a_mask_nor_repeated_heads_are_saved(self):
        def function(q, k, v):
            at = torch.arange(q.shape[2], device=q.device)
            pair = (repeated(x * 2, 3) for x in (k, v))
            return F.scaled_dot_product_attention(q, *pair, (at <= at[:, None])[None, None])

        leaves = self.leaves((2, 6, 40, 8), (2, 2, 40, 8), (2, 2, 40, 8))
        saved = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
            result = self.compile(function)(*leaves)
        sizes = sorted(x.numel() for x in saved if x.dtype == torch.bfloat16)
        self.assertEqual(sizes, sorted(x.numel() for x in (*leaves, result)))
        self.gradients_are(result, function(*(x.float() for x in leaves)), leaves)


@unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")
class OnCuda(OnCpu):
    place = "cuda"
