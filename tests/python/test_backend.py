"""The backend's borders with PyTorch: fallbacks, strides, views, mutation, sizes and seeds."""

import contextlib
import copy
import unittest
import warnings
from unittest import mock

import torch
import torch.nn.functional as F
from torch.testing import assert_close

import fxcc
from fxcc import _native
from fxcc._fx_support import refusal
from fxcc._program import _TF32 as TF32
from fxcc.backend import Backend


@torch.library.custom_op("fxcc_tests::doubled", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


@torch.library.custom_op("fxcc_tests::column_major", mutates_args=())
def column_major(x: torch.Tensor) -> torch.Tensor:
    """Its strides are not those that tracing is told."""
    return x.t().clone(memory_format=torch.contiguous_format).t()


doubled.register_fake(torch.empty_like)
doubled.register_autograd(lambda _, gradient: doubled(gradient))
column_major.register_fake(torch.empty_like)


@contextlib.contextmanager
def precision(flags, value):
    before, flags.fp32_precision = flags.fp32_precision, value
    try:
        yield
    finally:
        flags.fp32_precision = before


class Case(unittest.TestCase):
    place, host_device = "cpu", "cpu"

    def setUp(self):
        torch.manual_seed(0)
        torch.compiler.reset()
        warnings.simplefilter("error", fxcc.FallbackWarning)
        self.backend = Backend(host_device=self.host_device)

    def compile(self, function, **options):
        return torch.compile(function, backend=self.backend, fullgraph=True, **options)

    def randn(self, *sizes, **options):
        return torch.randn(*sizes, device=self.place, **options)

    def ops_in_pytorch(self):
        return [fallback.op for fallback in self.backend.fallbacks]

    def part_counts(self):
        return [len(graph.parts) for graph in self.backend.graphs]

    def agree(self, function, *args, **options):
        copies = copy.deepcopy(args)
        assert_close(self.compile(function, **options)(*args), function(*copies), check_stride=True)
        assert_close(args, copies)


class OnCpu(Case):
    def test_a_custom_op_runs_between_compiled_parts_both_ways(self):
        def function(x):
            return doubled(x.sin().t()).softmax(-1)[:, 0].sum()

        x = self.randn(5, 7, requires_grad=True)
        got, wanted = self.compile(function)(x), function(x)
        assert_close((got, torch.autograd.grad(got, x)), (wanted, torch.autograd.grad(wanted, x)))
        self.assertEqual(self.part_counts(), [2, 2])
        self.assertEqual(self.ops_in_pytorch(), ["fxcc_tests.doubled.default"] * 2)
        self.assertRegex(
            self.backend.summary(), "1 x fxcc_tests.doubled.default in PyTorch: .* is a custom op"
        )

    def test_one_graph_serves_every_size(self):
        def function(x):
            y = doubled(x.exp())
            return y.flatten()[1:] * (1 / y.shape[0]) + y.numel() // 3, y.shape[1] * 2

        for sizes in ((3, 5), (4, 9), (40, 2)):
            self.agree(function, self.randn(*sizes), dynamic=True)
        self.assertEqual(self.part_counts(), [2])
        self.assertEqual(self.ops_in_pytorch(), ["fxcc_tests.doubled.default"])

    def test_batch_norm_updates_its_statistics(self):
        model = torch.nn.BatchNorm1d(6).to(self.place)
        ours, x = copy.deepcopy(model), self.randn(9, 6)
        for _ in range(2):
            assert_close(self.compile(ours)(x), model(x))
        assert_close(ours.state_dict(), model.state_dict())
        self.assertEqual(self.ops_in_pytorch(), [])


class OnEmu(OnCpu):
    host_device = "emu"


@unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")
class OnCuda(OnCpu):
    place = "cuda"

    def test_a_constant_on_the_cpu_cuts_nothing(self):
        def function(x):
            scale = torch.sqrt(torch.tensor(3.0) * 5)
            y = x / scale
            y[0] = torch.tensor(7)
            return torch.where(y > 0, y, scale) + scale * x

        x = self.randn(3, 5, dtype=torch.bfloat16, requires_grad=True)
        got, wanted = self.compile(function)(x), function(x)
        assert_close(got, wanted)
        assert_close(torch.autograd.grad(got.sum(), x), torch.autograd.grad(wanted.sum(), x))
        self.assertEqual((self.part_counts(), self.ops_in_pytorch()), ([1, 1], []))


class Borders(Case):
    def test_an_op_that_the_library_lacks_is_decomposed(self):
        self.agree(F.soft_margin_loss, torch.rand(8), torch.rand(8))
        self.assertEqual(self.ops_in_pytorch(), [])

    def test_arguments_that_the_library_refuses_stay_in_pytorch(self):
        self.agree(
            lambda z, x: (z * z, x * x), torch.randn(4, dtype=torch.complex128), torch.rand(4)
        )
        self.assertEqual(self.ops_in_pytorch(), ["aten.mul.Tensor"])
        self.assertIn("complex128", self.backend.fallbacks[0].reason)

    def test_unforeseen_strides(self):
        for rows in (3, 4, 5):
            self.agree(lambda x: column_major(x).sum(0), self.randn(rows, 6))

    def test_results_alias_as_in_eager(self):
        def function(x):
            y = x + 1
            return y, y[1:].t(), x[0], x.clone()

        x = self.randn(3, 4)
        y, view, row, clone = self.compile(function)(x)
        self.assertEqual((view.data_ptr(), row.data_ptr()), (y[1].data_ptr(), x.data_ptr()))
        self.assertNotEqual(clone.data_ptr(), x.data_ptr())

    def test_a_cache_is_written_after_views_of_it_are_read(self):
        def function(cache, at, x):
            before = doubled(cache[1:]) + cache.t()[0, 1:, None]
            cache[at] = x
            return before, cache.sum(0)

        self.agree(function, self.randn(5, 4), torch.tensor([3]), self.randn(1, 4))

    def test_as_strided_sees_the_whole_storage_and_cuts_nothing(self):
        def scattered(x):
            y = x.exp()
            y.as_strided((2, 2), (1, 4), 1).neg_()
            return y

        self.agree(lambda x: x.exp()[2:].as_strided((2, 2), (1, 3), 1) + 1, self.randn(8))
        self.agree(scattered, self.randn(8))
        self.agree(lambda x: x.exp().sum() + x.as_strided((3,), (3,), 1), self.randn(9)[4:])
        self.assertEqual((self.part_counts(), self.ops_in_pytorch()), ([1, 1, 1], []))

    def test_tf32_follows_the_flags_at_each_call(self):
        function = self.compile(lambda x, w: F.conv1d(x, w) @ w)
        args, asked = (self.randn(4, 4, 5), self.randn(4, 4, 2)), []

        def create_program(*args, real=_native.create_program):
            asked.extend(args[7:8])
            return real(*args)

        with mock.patch.object(_native, "create_program", create_program):
            for products, convolutions in ("ieee", "tf32"), ("ieee", "ieee"), ("tf32", "ieee"):
                with (
                    precision(torch.backends.cuda.matmul, products),
                    precision(torch.backends.cudnn.conv, convolutions),
                ):
                    function(*args)
        self.assertEqual([TF32[number] for number in asked], ["convolutions", False, "products"])

    def test_constants_and_graphs_without_inputs(self):
        self.agree(lambda x: x * torch.tensor([1 / 3, 2.0, 3.0]), self.randn(3))
        self.agree(lambda: torch.arange(5) * 2)

    @torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)
    def test_sizes_that_depend_on_the_data(self):
        self.agree(lambda x: x.exp()[x > 0].sqrt().sum() + x, self.randn(9))

    def test_control_flow(self):
        def function(x):
            return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x * 2,)) + 1

        for sign in (1, -1):
            self.agree(function, torch.rand(4) * sign)

    def test_a_python_float_that_changes(self):
        for scale in (0.5, 1.5, 2.5):
            self.agree(lambda x, scale: x * scale, self.randn(4), scale)

    def test_dropout_follows_the_seed_and_its_gradient_follows_its_mask(self):
        dropout, x = self.compile(F.dropout), torch.ones(512, requires_grad=True)
        torch.manual_seed(3)
        first, second = dropout(x), dropout(x)
        torch.manual_seed(3)
        assert_close(dropout(x), first)
        self.assertFalse(torch.equal(first, second))
        assert_close(torch.autograd.grad(first.sum(), x)[0], first)
        self.assertEqual(self.ops_in_pytorch(), [])

    def test_eager_random_gives_eagers_numbers(self):
        def function(x):
            return x * torch.rand_like(x) + torch.randn(4)

        x, results = self.randn(4), []
        for form in (self.compile(function, options={"eager_random": True}), function):
            torch.manual_seed(1)
            results.append(form(x))
        assert_close(*results)

    def test_a_bad_index_is_raised(self):
        with self.assertRaises(IndexError):
            self.compile(lambda x, at: x[at] + 1)(self.randn(3), torch.tensor([3]))

    def test_a_part_that_cannot_be_built_runs_in_pytorch_and_says_so(self):
        x = self.randn(11)
        function = self.compile(lambda x: x.cos() * x.shape[0], dynamic=True)
        with (
            mock.patch.object(fxcc.Compiled, "_call", side_effect=fxcc.UnavailableError("gone")),
            self.assertWarnsRegex(fxcc.FallbackWarning, "part 0 of the inference graph .*: gone"),
        ):
            assert_close(function(x), x.cos() * 11)
        self.assertEqual(self.backend.fallbacks[0].reason, "gone")

    def test_bad_options(self):
        for options in ({"options": {"speed": 1}}, {"mode": "fastest"}):
            with self.assertRaisesRegex(Exception, "no option 'speed'|no mode 'fastest'"):
                self.compile(lambda x: x + 1, **options)(self.randn(2))
        with self.assertRaisesRegex(fxcc.ArgumentError, "'cpu' or 'emu'"):
            Backend(host_device="cuda")


class Choices(unittest.TestCase):
    def test_a_large_histogram_on_a_gpu_stays_in_pytorch(self):
        def why(count, place):
            graph = torch.fx.Graph()
            x = graph.placeholder("x")
            node = graph.call_function(torch.ops.aten.histc.default, (x, 8, 0, 7))
            with torch._subclasses.FakeTensorMode():
                x.meta["val"], node.meta["val"] = (torch.empty(n, device=place) for n in (count, 8))
            return refusal(node, x.meta["val"].device, {}, False)

        self.assertRegex(why(5000, "cuda:0"), "faster")
        self.assertIsNone(why(64, "cuda:0"))
        self.assertIsNone(why(5000, "cpu"))
