"""Training under the backend: optimizers, memory, dropout and CUDA graphs."""

import copy
import unittest
from unittest import mock

import models
import torch
import torch.nn.functional as F
from test_backend import Case
from torch import nn, optim
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import fxcc
from fxcc import _tensors, backend

needs_gpu = unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")


class Optimizers(Case):
    def test_steps_are_eagers(self):
        for kind, settings in (
            (optim.AdamW, {"amsgrad": True}),
            (optim.SGD, {"momentum": 0.9, "weight_decay": 0.1}),
            (optim.RMSprop, {"centered": True}),
        ):
            with self.subTest(kind):
                theirs = [self.randn(*sizes, requires_grad=True) for sizes in ((3, 5), (7,))]
                ours = copy.deepcopy(theirs)
                eager, compiled = (kind(w, 0.1, foreach=True, **settings) for w in (theirs, ours))
                step = torch.compile(compiled.step, backend=self.backend)
                for _ in range(3):
                    for a, b in zip(ours, theirs, strict=True):
                        b.grad = torch.randn_like(b)
                        a.grad = b.grad.clone()
                    eager.step()
                    step()
                assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
        self.assertEqual((set(self.part_counts()), self.ops_in_pytorch()), ({1}, []))

    def test_a_fused_one_and_clipping(self):
        def step(weights, grads, means, squares, tops, steps):
            norm = torch.stack(torch._foreach_norm(grads)).norm()
            torch._foreach_mul_(grads, (1 / norm).clamp(max=1))
            settings = {"lr": 0.1, "beta1": 0.9, "beta2": 0.99, "weight_decay": 0.1, "eps": 1e-8}
            torch._fused_adamw_(
                weights,
                grads,
                means,
                squares,
                tops,
                steps,
                **settings,
                amsgrad=True,
                maximize=False,
            )
            return norm

        lists = [[self.randn(3, 5).abs(), self.randn(7).abs()] for _ in range(5)]
        self.agree(step, *lists, [torch.tensor(n, device=self.place) for n in (1.0, 9.0)])
        self.assertEqual((self.part_counts(), self.ops_in_pytorch()), ([1], []))


@needs_gpu
class OptimizersOnCuda(Optimizers):
    place = "cuda"


@mock.patch.object(backend._Frugal, "_least_loan", 1024)
class Memory(Case):
    def test_a_backward_pass_frees_what_it_is_past(self):
        made, held = [], []

        def empty_strided(sizes, strides, dtype):
            tensor = torch.empty_strided(sizes, strides, dtype=dtype)
            made.append(
                (
                    torch.multiprocessing.reductions.StorageWeakRef(tensor.untyped_storage()),
                    tensor.nbytes,
                )
            )
            held.append(sum(size for storage, size in made if not storage.expired()))
            return tensor

        # Each layer saves one tensor, and has one gradient, of the size of x.
        layers, x = 12, self.randn(32, 32)
        model = nn.Sequential(
            *(nn.Sequential(nn.Linear(32, 32, False), nn.Tanh()) for _ in range(layers))
        )
        wanted = torch.autograd.grad(model(x).sum(), model.parameters())
        for host_device in "cpu", "emu":
            compiled = self.compile(model, options={"host_device": host_device})
            for _ in range(2):  # the long way, and then by its route
                held.clear()
                with mock.patch.object(_tensors, "_empty_strided", lambda _: empty_strided):
                    assert_close(torch.autograd.grad(compiled(x).sum(), model.parameters()), wanted)
                self.assertIn(max(held) // x.nbytes, range(layers, layers + 4))

    def test_a_retained_graph_keeps_its_tensors(self):
        x, w = self.randn(32, 32), self.randn(32, 32, requires_grad=True)
        loss = self.compile(lambda: (x @ w).logsumexp(1).sum())()
        first, second = (torch.autograd.grad(loss, w, retain_graph=True) for _ in range(2))
        assert_close(first, second, rtol=0, atol=0)

    def test_running_out_is_raised(self):
        x = self.randn(32, 32, requires_grad=True)
        loss = self.compile(lambda: (x @ x).sin().sum())()
        refuses = mock.Mock(side_effect=torch.OutOfMemoryError("none left"))
        with mock.patch.object(_tensors, "_empty_strided", lambda _: refuses):
            self.assertRaisesRegex(torch.OutOfMemoryError, "none left", loss.backward)

    def test_what_is_cheap_is_recomputed(self):
        x, w = self.randn(64, 16), self.randn(16, 32, requires_grad=True)
        targets, saved = torch.arange(64) % 32, []
        for name, tail in (
            ("a loss", lambda y: F.cross_entropy(y.float(), targets)),
            ("a norm", lambda y: F.silu(F.batch_norm(y, None, None, training=True)).sum()),
            ("a wide activation", lambda y: (y * y.float().pow(3).tanh()).sum()),
        ):
            with self.subTest(name):
                saved.clear()
                function = self.compile(lambda tail=tail: tail(x.bfloat16() @ w.bfloat16()))
                with torch.autograd.graph.saved_tensors_hooks(saved.append, id):
                    function()
                self.assertEqual([t.dtype for t in saved if t.numel() >= 64 * 32], [torch.bfloat16])

    def test_checkpointing_and_a_budget_save_less(self):
        x, w = self.randn(32, 32), self.randn(32, 32, requires_grad=True)

        def block(y):
            return F.dropout(F.layer_norm(y @ w, (32,)), 0.5) @ w

        def bytes_saved(function):
            saved = []
            torch.compiler.reset()
            with torch.autograd.graph.saved_tensors_hooks(
                lambda t: saved.append(t) or t, lambda t: t
            ):
                y = self.compile(function)(x)
            (gradient,) = torch.autograd.grad(y.sum(), w)
            # The result is of the first degree in w, so this holds only under the same mask.
            assert_close((gradient * w).sum(), y.sum(), rtol=1e-3, atol=0.05)
            return sum(t.nbytes for t in saved)

        whole = bytes_saved(block)
        self.assertLess(bytes_saved(lambda x: checkpoint(block, x, use_reentrant=False)), whole)
        for budget in 0.3, 0.0:
            with torch._functorch.config.patch(activation_memory_budget=budget):
                self.assertLess(bytes_saved(block), whole)

    def test_a_relu_after_a_norm_takes_its_mask_from_the_norms_input(self):
        model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 2))
        x = self.randn(16, 4)
        got, wanted = (
            torch.autograd.grad(f(x).square().sum(), model.parameters())
            for f in (self.compile(model), model)
        )
        assert_close(got, wanted, rtol=1e-4, atol=1e-4)
        self.assertRegex(self.backend.graphs[1].parts[0], r"threshold_backward.default\(\w+, add_")


class Images(Case):
    def test_they_are_saved_channels_last_between_narrow_convolutions(self):
        model = nn.Sequential(
            nn.Conv2d(3, 8, 3),
            nn.BatchNorm2d(8),
            nn.SiLU(),
            nn.Conv2d(8, 8, 3, 2, groups=8),
            nn.ReLU(),
            nn.Conv2d(8, 4, 1),
        ).to(self.place, torch.float16)
        compiled, saved = self.compile(model, dynamic=True), []
        for batch in 2, 3:
            x = self.randn(batch, 3, 9, 9, dtype=torch.float16)
            with torch.autograd.graph.saved_tensors_hooks(
                lambda t: saved.append(t) or t, lambda t: t
            ):
                results = compiled(x), model(x)
            assert_close(*results, rtol=0.01, atol=0.01, check_stride=True)
            got, wanted = (
                torch.autograd.grad(y.square().sum(), model.parameters()) for y in results
            )
            assert_close(got, wanted, rtol=0.02, atol=0.05)
        self.assertEqual(next(t for t in saved if t.shape == (2, 8, 7, 7)).stride(1), 1)
        self.assertEqual(self.ops_in_pytorch(), [])

    def test_a_norms_gradient_takes_the_layout_that_tracing_gave_it(self):
        norm = nn.BatchNorm2d(4).to(self.place)
        x = self.randn(2, 3, 3, 4).permute(0, 3, 1, 2).requires_grad_()

        def function(x):
            return norm(x).flatten(1).sin()

        got, wanted = (
            torch.autograd.grad(f(x).square().sum(), x) for f in (self.compile(function), function)
        )
        assert_close(got, wanted)
        self.assertEqual(self.ops_in_pytorch(), [])


@needs_gpu
class ImagesOnCuda(Images):
    place = "cuda"


class Dropout(Case):
    def test_each_word_of_a_call_is_a_fair_draw(self):
        x, masks = torch.ones(4001, 4, device=self.place), []
        for host_device in "cpu", "emu":
            torch.manual_seed(1)
            drop = self.compile(lambda x: F.dropout(x, 0.25), options={"host_device": host_device})
            masks.append(drop(x).bool().float())
        assert_close(*masks, rtol=0, atol=0)
        # Each is 0.75, and each pair independent, within five standard deviations.
        together = masks[0].T @ masks[0] / len(x)
        assert_close(together.cpu(), 0.5625 + 0.1875 * torch.eye(4), rtol=0, atol=0.04)


@needs_gpu
class DropoutOnCuda(Dropout):
    place = "cuda"


class Modes(Case):
    def test_each_trains_as_eager_does(self):
        model = models.Gpt(layers=1).to(self.place)
        wanted = models.losses(copy.deepcopy(model), self.place, 5)
        for mode in "reduce-overhead", "max-autotune-no-cudagraphs":
            with self.subTest(mode):
                got = models.losses(self.compile(copy.deepcopy(model), mode=mode), self.place, 5)
                assert_close(got, wanted, rtol=1e-3, atol=0)


@needs_gpu
class ModesOnCuda(Modes):
    place = "cuda"

    @torch.no_grad()
    def test_a_replay_launches_nothing_writes_static_inputs_and_draws_afresh(self):
        cache = torch.zeros(8, 4, device="cuda")
        torch._dynamo.mark_static_address(cache)

        def step(x, at):
            cache[at] = x.sum(0)
            return cache.sum(0), F.dropout(x)

        function = self.compile(step, mode="reduce-overhead", dynamic=True)
        launches, real = [], fxcc.Compiled._call
        spy = mock.patch.object(fxcc.Compiled, "_call", lambda *a: launches.append(1) or real(*a))
        spy.start()
        self.addCleanup(spy.stop)
        total, masks = 0, set()
        for at, rows in enumerate([32, 48] * 4):
            x = self.randn(rows, 4)
            sums, dropped = function(x, torch.tensor([at], device="cuda"))
            total += x.sum(0)
            assert_close(sums, total, rtol=1e-4, atol=1e-4)
            masks.add(str(dropped.bool().tolist()))
        self.assertEqual((len(launches), len(masks)), (4, 8))  # warmed and recorded twice
