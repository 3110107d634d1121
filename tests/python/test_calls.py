"""What a call takes and returns, on each device that is at hand."""

import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import torch
from torch.testing import assert_close

import fxcc


def graph(parameters, *lines):
    return f"def forward(self, {parameters}):\n" + "".join(f"    {line}\n" for line in lines)


SOFTMAX = graph(
    'x: "f32[s0, 64]"',
    "m = amax(x, [-1], True)",
    "d = sub(x, m)",
    "e = exp(d)",
    "s = sum(e, [-1], True)",
    "y = div(e, s)",
    "return y",
)
NOISE = graph(
    'x: "f32[256]"',
    "seeds = inductor_seeds(1, device(type='cuda', index=0))",
    "seed = inductor_lookup_seed(seeds, 0)",
    "u = inductor_random([256], seed, 'rand')",
    "y = add(x, u)",
    "return y",
)
ADD = graph('x: "f32[8]", y: "f32[8]"', "z = add(x, y)", "return (z,)")
ACCUMULATE = graph('x: "f32[8]", y: "f32[8]"', "z = add(x, y)", "w = copy_(x, z)", "return (w,)")


class OnCpu(unittest.TestCase):
    device, place = None, "cpu"

    def compile(self, text, **options):
        return fxcc.compile(text, device=self.device, **options)

    def randn(self, *sizes):
        return torch.randn(*sizes, device=self.place)

    def test_a_returned_name_may_hold_several_results(self):
        x = self.randn(5)
        both = self.compile(graph('x: "f32[5]"', "y = sort(x)", "return y"))(x)
        torch.testing.assert_close(both, tuple(x.sort()))

    def test_sizes_may_change_from_call_to_call(self):
        softmax = self.compile(SOFTMAX)
        for rows in (3, 3, 70, 1, 0, 3):
            x = self.randn(rows, 64)
            assert_close(softmax(x), x.softmax(-1))

    def test_a_call_like_the_last_takes_the_short_way(self):
        softmax = self.compile(SOFTMAX)
        softmax(self.randn(3, 64))
        x = self.randn(3, 64)
        with mock.patch.object(softmax, "_run", side_effect=LookupError):
            assert_close(softmax(x), x.softmax(-1))
            unlike = (x[:2], x.view(torch.int32), x.t().contiguous().t(), x._neg_view(), x[None], 3)
            for other in (*unlike, self.randn(193)[1:].view(3, 64), x.to("meta")):
                self.assertRaises(LookupError, softmax, other)

    def test_a_misaligned_input_is_right(self):
        softmax = self.compile(SOFTMAX)
        flat = self.randn(4 * 64 + 1)
        for x in (flat[:-1].view(4, 64), flat[1:].view(4, 64)):
            assert_close(softmax(x), x.softmax(-1))

    def test_numbers_and_none_keep_their_places(self):
        text = graph(
            'n: "Sym(s0)", x: "f32[s0]"',
            "y = neg(x)",
            "m = n * 2",
            "return (m, None, y, 0.5, True)",
        )
        x = self.randn(5)
        results = self.compile(text)(5, x)
        self.assertEqual(list(map(type, results)), [int, type(None), torch.Tensor, float, bool])
        assert_close(results, (10, None, -x, 0.5, True))

    def test_every_dtype_comes_back(self):
        names = {
            "b8": torch.bool,
            "u8": torch.uint8,
            "i8": torch.int8,
            "i16": torch.int16,
            "i32": torch.int32,
            "i64": torch.int64,
            "f16": torch.float16,
            "bf16": torch.bfloat16,
            "f32": torch.float32,
            "f64": torch.float64,
            "f8e4m3fn": torch.float8_e4m3fn,
            "f8e5m2": torch.float8_e5m2,
            "c64": torch.complex64,
        }
        text = graph(
            ", ".join(f'x_{name}: "{name}[4]"' for name in names),
            *(f"y_{name} = clone(x_{name})" for name in names),
            f"return ({', '.join(f'y_{name}' for name in names)})",
        )
        inputs = [torch.arange(4.0, device=self.place).to(dtype) for dtype in names.values()]
        assert_close(self.compile(text)(*inputs), inputs, rtol=0, atol=0)

    def test_outputs_have_eagers_strides_and_aliases(self):
        text = graph(
            'x: "f32[4, 6][1, 4]"',
            "y = neg(x)",
            "row = select(y, 0, 1)",
            "column = select(x, 1, 2)",
            "total = sum(x)",
            "return (row, y, column, x, total)",
        )
        x = self.randn(28)[4:].view(6, 4).t()
        row, y, column, same, total = self.compile(text)(x)
        assert_close((row, y, column, total), ((-x)[1], -x, x[:, 2], x.sum()), check_stride=True)
        self.assertEqual(row.data_ptr(), y[1].data_ptr())
        self.assertEqual(column.data_ptr(), x[:, 2].data_ptr())
        self.assertIs(same, x)

    def test_a_mutated_input_is_written_and_its_version_moves(self):
        x, y = self.randn(8), self.randn(8)
        expected, version = x + y, x._version
        (result,) = self.compile(ACCUMULATE)(x, y)
        self.assertIs(result, x)
        assert_close(x, expected)
        self.assertGreater(x._version, version)

    def test_a_seed_fixes_the_numbers_and_none_draws_afresh(self):
        noise, x = self.compile(NOISE), torch.zeros(256, device=self.place)
        self.assertTrue(noise(x, seed=7).equal(noise(x, seed=7)))
        self.assertTrue(noise(x, seed=-1).equal(noise(x, seed=2**64 - 1)))
        self.assertTrue(noise(x, seed=7).cpu().equal(fxcc.compile(NOISE)(x.cpu(), seed=7)))
        self.assertFalse(noise(x, seed=7).equal(noise(x, seed=0)))
        self.assertFalse(noise(x).equal(noise(x)))

    def test_a_bad_index_is_raised_once(self):
        text = graph('t: "f32[4, 8]", i: "i64[2]"', "rows = embedding(t, i)", "return rows")
        lookup, table = self.compile(text), self.randn(4, 8)
        with self.assertRaisesRegex(IndexError, "'rows' met the index 9"):
            lookup(table, torch.tensor([0, 9], device=self.place))
            lookup.check()
        assert_close(lookup(table, torch.tensor([3, 1], device=self.place)), table[[3, 1]])
        lookup.check()

    def test_threads_share_one(self):
        softmax = self.compile(SOFTMAX)
        inputs = [self.randn(2 + i % 5, 64) for i in range(100)]
        with ThreadPoolExecutor(8) as pool:
            assert_close(list(pool.map(softmax, inputs)), [x.softmax(-1) for x in inputs])


class OnEmu(OnCpu):
    device = "emu"


@unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")
class OnCuda(OnCpu):
    place = "cuda"

    def test_it_runs_on_the_current_stream(self):
        softmax, x = self.compile(SOFTMAX), torch.zeros(4, 64, device="cuda")
        fresh = self.randn(4, 64)
        side = torch.cuda.Stream()
        with torch.cuda.stream(side):
            softmax(x)
            torch.cuda.synchronize()
            torch.cuda._sleep(50_000_000)
            x.copy_(fresh)
            y = softmax(x)
        side.synchronize()
        assert_close(y, fresh.softmax(-1))

    def test_even_a_first_call_is_captured_and_replays_draw_afresh(self):
        noise, x = self.compile(NOISE), torch.zeros(256, device="cuda")
        recording = torch.cuda.CUDAGraph()
        with torch.cuda.graph(recording):
            y = noise(x)
        recording.replay()
        first = y.clone()
        recording.replay()
        self.assertFalse(y.equal(first))
        self.assertTrue(0.4 < y.mean() < 0.6)

    def test_it_sees_what_any_kind_of_earlier_work_wrote(self):
        add, x, side = self.compile(ADD), self.randn(1 << 24), torch.cuda.Stream()
        sources = self.randn(3, 1 << 24)

        def on_another_stream():
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                torch.neg(sources[2], out=x)
            torch.cuda.current_stream().wait_stream(side)

        def sums():
            results = []
            for write in (
                lambda: x.copy_(sources[0]),
                lambda: torch.neg(sources[1], out=x),
                on_another_stream,
            ):
                write()
                results.append(add(x[-8:], x[-8:])[0])
            return torch.stack(results)

        expected = sources[:, -8:] * torch.tensor([[2], [-2], [-2]], device="cuda")
        assert_close(sums(), expected)
        with torch.cuda.graph(recording := torch.cuda.CUDAGraph()):
            recorded = sums()
        recording.replay()
        assert_close(recorded, expected)

    def test_one_may_be_dropped_during_a_capture(self):
        add, x = self.compile(ADD), self.randn(8)
        add(x, x)
        recording = torch.cuda.CUDAGraph()
        with torch.cuda.graph(recording):
            del add
            y = -x
        recording.replay()
        assert_close(y, -x)

    def test_tensors_on_two_devices_are_refused(self):
        with self.assertRaisesRegex(fxcc.ArgumentError, "'x' is on cpu, but another is on cuda"):
            self.compile(ADD)(torch.zeros(8), self.randn(8))


class Mistakes(unittest.TestCase):
    def test_a_bad_graph_gets_its_diagnostic(self):
        with self.assertRaisesRegex(fxcc.GraphError, r"(?s)^model.fx:2:\d+: error: .*\^"):
            fxcc.compile(graph('x: "f32[2]"', "y = neg(x))", "return y"), name="model.fx")
        with self.assertRaisesRegex(fxcc.UnsupportedError, "frobnicate"):
            fxcc.compile(graph('x: "f32[2]"', "y = frobnicate(x)", "return y"))(torch.zeros(2))

    def test_a_bad_argument_is_named_and_the_next_call_works(self):
        add, x = fxcc.compile(ADD), torch.ones(8)
        for args, message in [
            ((x,), "takes 2 inputs, but 1 were given"),
            ((x, x, x), "takes 2 inputs, but 3 were given"),
            ((x, x.double()), "'y' is f64, but the graph declares f32"),
            ((x, x.to(torch.complex128)), "'y' is torch.complex128"),
            ((x, torch.ones(9)), r"'y' has the shape \[9\]"),
            ((x, torch.ones([1] * 20)), "'y' has 20 dimensions"),
            ((x, torch.ones(16)[::2]), r"'y' has the strides \[2\]"),
            ((x, 3), "'y' must be a tensor"),
            ((x, 1.5), "'y' is of type float"),
            ((x, torch._neg_view(x)), "'y' is a conjugated or negated view"),
            ((x, x.to("meta")), "the tensors are on meta"),
            ((x.to("meta"), x), "'x' is on meta"),
        ]:
            with self.subTest(message):
                with self.assertRaisesRegex(fxcc.ArgumentError, message):
                    add(*args)
                assert_close(add(x, x), (x + x,))

    def test_a_bad_device_or_seed_is_refused(self):
        x = torch.ones(8)
        with self.assertRaisesRegex(ValueError, "'tpu' is not a device"):
            fxcc.compile(ADD, device="tpu")
        with self.assertRaisesRegex(ValueError, "the device 'cuda' needs them on cuda"):
            fxcc.compile(ADD, device="cuda")(x, x)
        with self.assertRaises(TypeError):
            fxcc.compile(ADD)(x, x, seed=0.5)

    def test_a_mutated_input_may_not_overlap_another(self):
        accumulate, flat = fxcc.compile(ACCUMULATE), torch.ones(16)
        for x, y in [(flat[:8], flat[:8]), (flat[:8], flat[4:12]), (flat[4:12], flat[:8])]:
            with self.assertRaisesRegex(
                fxcc.ArgumentError, "'x', which is written, overlaps .*'y'"
            ):
                accumulate(x, y)
        assert_close(flat, torch.ones(16))
        assert_close(accumulate(flat[8:], flat[:8]), (torch.full([8], 2.0),))

    def test_interleaved_inputs_do_not_overlap(self):
        accumulate = fxcc.compile(ACCUMULATE.replace("[8]", "[8][2]"))
        flat = torch.ones(16)
        accumulate(flat[::2], flat[1::2])
        assert_close(flat, torch.tensor([2.0, 1.0] * 8))

    def test_inputs_declared_in_one_storage_must_be(self):
        add = fxcc.compile(
            "class Repro(torch.nn.Module):\n"
            "    def forward(self, x, y):\n"
            "        z = torch.ops.aten.add.Tensor(x, y)\n"
            "        return z\n"
            "def load_args(reader):\n"
            "    buf0 = reader.storage(None, 64)\n"
            "    reader.tensor(buf0, (8,), is_leaf=True)\n"
            "    reader.tensor(buf0, (8,), storage_offset=8, is_leaf=True)\n"
        )
        flat = torch.randn(16)
        assert_close(add(flat[:8], flat[8:]), flat[:8] + flat[8:])
        with self.assertRaisesRegex(fxcc.ArgumentError, "'y' as a view of the storage of 'x'"):
            add(flat[8:], flat[:8])

    def test_a_warning_is_given_once(self):
        text = graph('x: "f32[s0, 3]"', 'y: "f32[s0, 3][6, 2]" = neg(x)', "return y")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            negate = fxcc.compile(text)
            negate(torch.ones(2, 3))
            negate(torch.ones(4, 3))
        self.assertEqual([w.category for w in caught], [fxcc.GraphWarning])
        self.assertEqual(caught[0].filename, __file__)
