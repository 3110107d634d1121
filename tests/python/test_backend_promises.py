"""What the backend keeps of eager: determinism, saved tensors, the generator, and not raising."""

import contextlib
import copy
from unittest import mock

import torch
import torch.nn.functional as F
from test_backend import Case
from torch import nn
from torch.testing import assert_close

import fxcc
from fxcc import _errors, _fx_split, _native, backend

RUNTIME, INTERNAL = 6, 8


@contextlib.contextmanager
def deterministic_algorithms():
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


@torch.library.custom_op("fxcc_tests::flag", mutates_args=())
def flag(x: torch.Tensor) -> torch.Tensor:
    return torch.full_like(x, torch.are_deterministic_algorithms_enabled())


flag.register_fake(torch.empty_like)


def failing(status):
    return lambda *_: _errors.raise_for(status, b"it broke", False)


def step(cache, x):
    return cache.add_(x).sum()


class Determinism(Case):
    def test_the_flag_is_followed_when_it_is_switched(self):
        def function(x, at):
            return x.sin().index_add(0, at, x) * 2

        args = self.randn(6, 3), torch.tensor([0, 2, 2, 5, 2, 0])
        self.agree(function, *args)
        self.assertEqual(self.ops_in_pytorch(), [])
        with deterministic_algorithms():
            self.agree(function, *args)
        self.assertEqual(self.ops_in_pytorch(), ["aten.index_add.default"])
        self.assertEqual(self.part_counts(), [1, 2])

    def test_a_backward_graph_keeps_its_forwards_flag(self):
        table, at = self.randn(5, 3, requires_grad=True), torch.tensor([1, 1, 4])
        with deterministic_algorithms():
            total = self.compile(lambda table: F.embedding(at, table).sum())(table)
        total.backward()
        self.assertEqual(table.grad[:, 0].tolist(), [0, 2, 0, 0, 1])
        self.assertEqual(self.ops_in_pytorch(), ["aten.embedding_dense_backward.default"])

    def test_the_option_binds_pytorchs_ops_too(self):
        function = self.compile(lambda x: flag(x), options={"deterministic": True})
        self.assertEqual(function(self.randn(1)).item(), 1)
        self.assertFalse(torch.are_deterministic_algorithms_enabled())


class SavedForBackward(Case):
    def gradients_agree(self, function, *leaves, **tolerances):
        result = function(*leaves)
        weights = torch.randn_like(result)
        wanted = torch.autograd.grad(result, leaves, weights)
        found = torch.autograd.grad(self.compile(function)(*leaves), leaves, weights)
        assert_close(found, wanted, **tolerances)  # which no NaN passes

    def test_attention_with_queries_that_see_no_key(self):
        seen = torch.ones(5, 5).tril().bool() & (
            torch.arange(5) >= torch.arange(3).view(3, 1, 1, 1)
        )
        for dtype, tolerance in (torch.float32, 1e-5), (torch.bfloat16, 0.05):
            with self.subTest(dtype):
                self.gradients_agree(
                    lambda q, k, v: F.scaled_dot_product_attention(q, k, v, seen),
                    *(self.randn(3, 2, 5, 8, dtype=dtype, requires_grad=True) for _ in "qkv"),
                    rtol=tolerance,
                    atol=tolerance,
                )
        self.assertEqual(self.ops_in_pytorch(), [])

    def test_a_batch_norm_that_runs_twice_before_its_backward_passes(self):
        norm, x = nn.BatchNorm1d(4), self.randn(6, 4, requires_grad=True)
        ours = self.compile(copy.deepcopy(norm))
        got, wanted = (
            torch.autograd.grad((f(x) * f(x.sin()).exp()).sum(), x) for f in (ours, norm)
        )
        assert_close((got, ours.running_var), (wanted, norm.running_var), rtol=1e-4, atol=1e-4)

    def test_a_buffer_that_the_forward_pass_changes_after_reading_it(self):
        def function(x, buffer):
            y = x * (buffer + 1).t()
            buffer.add_(5)
            return y.sum()

        x, buffer = self.randn(4, 4, requires_grad=True), self.randn(4, 4)
        wanted = (buffer + 1).t()
        assert_close(torch.autograd.grad(self.compile(function)(x, buffer), x)[0], wanted)

    def test_the_statistics_of_norms(self):
        x = self.randn(2, 4, 3, 6, dtype=torch.bfloat16, requires_grad=True)
        for dtype in torch.float32, torch.bfloat16:
            norms = nn.LayerNorm(6), nn.GroupNorm(2, 4), nn.BatchNorm2d(4), nn.BatchNorm2d(4).eval()
            for norm in norms:
                with self.subTest(norm=norm, dtype=dtype):
                    torch.compiler.reset()
                    self.gradients_agree(norm.to(dtype), x, rtol=0.05, atol=0.05)
        self.assertEqual(self.ops_in_pytorch(), [])


class Generator(Case):
    def test_it_moves_only_where_eagers_does(self):
        x = self.randn(1, 2, 8, 8)
        for name, function, moves in (
            ("attention", lambda x: F.scaled_dot_product_attention(x, x, x), False),
            ("dropout of nothing", lambda x: F.dropout(x, 0.0), False),
            ("dropout in eval", lambda x: torch.native_dropout(x, 0.5, False)[0], False),
            ("rrelu in eval", lambda x: F.rrelu(x), False),
            ("no numbers", lambda x: x + torch.rand(0).sum(), False),
            ("dropout", lambda x: torch.native_dropout(x, 0.5, None)[0], True),
            ("noise", torch.randn_like, True),
        ):
            for form in (function, self.compile(lambda x, f=function: f(x) * 2)):
                with self.subTest(name):
                    before = torch.get_rng_state()
                    form(x)
                    self.assertEqual(not torch.equal(before, torch.get_rng_state()), moves)
        self.assertEqual([op for op in self.ops_in_pytorch() if "rrelu" not in op], [])


class Failures(Case):
    def falls_back(self, what):
        return self.assertWarnsRegex(fxcc.FallbackWarning, f"{what} runs in PyTorch: .*it broke")

    def test_of_a_node_tried_alone(self):
        with mock.patch.object(_native, "prepare", failing(INTERNAL)), self.falls_back("'erfc'"):
            self.agree(torch.erfc, self.randn(3, 1, 41))

    def test_of_reading_a_part(self):
        with (
            mock.patch.object(backend, "_Guarded", side_effect=fxcc.GraphError("it broke")),
            self.falls_back("part 0 of the inference graph"),
        ):
            self.agree(step, self.randn(4), self.randn(4))

    def test_of_cutting_a_graph(self):
        with (
            mock.patch.object(_fx_split, "Script", side_effect=KeyError("it broke")),
            self.falls_back("the inference graph"),
        ):
            self.agree(step, self.randn(4), self.randn(4))

    def test_of_a_decomposition(self):
        table = {torch.ops.aten.sin.default: mock.Mock(side_effect=ValueError("it broke"))}
        with (
            mock.patch.object(backend, "decompositions", return_value=table),
            self.falls_back("lacks"),
        ):
            self.agree(lambda x: x.sin() + 1, self.randn(4))
        self.assertEqual(self.part_counts(), [1])

    def test_at_new_sizes(self):
        self.agree(step, self.randn(4), self.randn(4), dynamic=True)
        with mock.patch.object(_native, "prepare", failing(INTERNAL)), self.falls_back("graph"):
            self.agree(step, self.randn(5), self.randn(5), dynamic=True)
        self.agree(step, self.randn(6), self.randn(6), dynamic=True)

    def test_of_a_launch_that_has_already_written(self):
        def launch(*args, real=_native.launch):
            real(*args)
            _errors.raise_for(RUNTIME, b"it broke", True)

        with mock.patch.object(_native, "launch", launch), self.falls_back("graph"):
            self.agree(step, self.randn(4), self.randn(4))

    def test_that_pytorch_shares_is_raised_and_changes_nothing(self):
        function, args = self.compile(lambda x, at: x[at]), (self.randn(3), torch.tensor([7]))
        function(self.randn(3), torch.tensor([0]))
        with mock.patch.object(fxcc.Compiled, "_call", side_effect=fxcc.Error("it broke")):
            self.assertRaisesRegex(IndexError, "out of bounds", function, *args)
        self.assertEqual(self.ops_in_pytorch(), [])


class OddInputs(Case):
    def test_a_jagged_tensor(self):
        function = self.compile(lambda x: (x.sin() * 2).values())
        for rows in (3, 5):
            x = torch.nested.nested_tensor(
                [self.randn(rows, 3), self.randn(2, 3)], layout=torch.jagged
            )
            assert_close(function(x), x.values().sin() * 2)

    def test_an_integer_past_int64(self):
        self.agree(lambda x: x + 2**63, self.randn(3))
