"""What makes the examples fast, as far as it shows without a GPU: kernels, bytes and registers."""

import json
import re
import unittest
from pathlib import Path

from command import CommandTest

EXAMPLES = Path(__file__).parents[2] / "examples"
CASES = Path(__file__).parents[1] / "golden" / "cases"

# The kernels, and the bytes of the large tensors that they cannot avoid reading and writing.
BUDGETS = {
    "batch_norm": (2, 256 * 256 * 28 * 28 * (2 + 2 + 2)),
    "cross_entropy": (1, 4096 * 50257 * 2),
    "dropout": (1, 8192 * 4096 * (2 + 2 + 1)),
    "layer_norm": (1, 16384 * 1024 * (2 + 2 + 2 + 2)),
    "layer_norm_backward": (2, 16384 * 768 * (4 + 4 + 4)),
    "long_softmax": (1, 1024 * 131072 * (2 + 2)),
    "sampler": (1, 4 * 32000 * 2),
    "softmax": (1, 8192 * 4096 * (2 + 2)),
    "transpose": (1, 64 * 1024 * 768 * (2 + 2)),
}


class Budgets(CommandTest):
    def explain(self, name, *words):
        return json.loads(self.fxcc("explain", EXAMPLES / f"{name}.fx", "--json", *words))

    def test_kernels_and_bytes(self):
        for name, (kernels, least) in BUDGETS.items():
            with self.subTest(name):
                report = self.explain(name)
                self.assertEqual(len(report["kernels"]), kernels)
                moved = sum(kernel["bytes"] for kernel in report["kernels"])
                self.assertTrue(least <= moved <= 1.03 * least, (least, moved))

    def test_no_kernel_spills(self):
        for name in BUDGETS:
            for arch in ("sm_80", "sm_90"):
                with self.subTest(name, arch=arch):
                    for kernel in self.explain(name, "--registers", "--arch", arch)["kernels"]:
                        self.assertGreater(kernel["registers"], 0)
                        self.assertEqual(kernel["spill_bytes"], 0)

    def test_an_optimizer_passes_once_over_each_of_many_tensors(self):
        count, size = 1100, 1 << 20
        p, g, m = ([f"{letter}{i}" for i in range(count)] for letter in "pgm")
        inputs = ", ".join(f'{name}: "f32[{size}]"' for name in p + g + m)
        graph = f"""def forward({inputs}):
    a = _foreach_lerp_({m}, {g}, 0.1)
    b = _foreach_add_({p}, {m}, alpha=-0.01)
    return ()
""".replace("'", "")
        report = json.loads(self.fxcc("explain", self.write("g.fx", graph), "--json"))
        self.assertEqual((report["bytes"], report["workspace_bytes"]), (5 * 4 * count * size, 0))
        self.assertLess(len(report["kernels"]), count / 10)

    def test_a_copy_that_is_returned_is_the_one_that_a_library_reads(self):
        graph = (
            'def forward(x: "f16[512, 512]"):\n    y = clone(exp(x))\n    return (y, mm(y, x))\n'
        )
        report = json.loads(self.fxcc("explain", self.write("g.fx", graph), "--json"))
        self.assertEqual(report["workspace_bytes"], 0)

    def test_a_library_stores_the_output_that_would_copy_its_result(self):
        graph = (
            'def forward(x: "f16[8, 16, 9, 9]", w: "f16[16, 16, 3, 3]"):\n'
            "    return (clone(conv2d(x, w), memory_format=torch.channels_last),)\n"
        )
        report = json.loads(self.fxcc("explain", self.write("g.fx", graph), "--json"))
        self.assertEqual(
            [call["step"] for call in report["library_calls"]], [len(report["kernels"])]
        )

    def emitted(self, graph, *words):
        return self.fxcc("compile", self.write("g.fx", graph), *words)

    def test_every_transposed_operand_goes_through_a_tile_in_packets(self):
        code = self.emitted(
            'def forward(x: "bf16[512, 768]", y: "bf16[768, 512]", z: "bf16[512, 768]"):\n'
            "    return (add(add(y, t(x)), t(z)), neg(y))\n"
        )
        self.assertEqual(len(re.findall(r"into_tile<8", code)), 2)

    def test_a_depthwise_convolution_shares_its_loads(self):
        code = self.emitted(
            'def forward(x: "f16[8, 64, 64, 64][262144, 1, 4096, 64]", w: "f16[64, 1, 5, 5]"):\n'
            "    return (conv2d(x, w, None, 1, 2, 1, 64),)\n"
        )
        loads, stores = code.count("(&in_x["), code.count("(&out_")
        self.assertLessEqual(loads, 6 * stores)

    def test_a_scatter_adds_packets_straight_into_the_sum_that_reads_it(self):
        graph = (
            'def forward(w: "f32[9000, 64]", i: "i64[500]", v: "f32[500, 64]"):\n'
            "    return (add(w, index_put(zeros_like(w), [i], v, True)),)\n"
        )
        self.assertIn("atomic_add<4>(&out_", self.emitted(graph))

    def test_max_poolings_backward_pass_needs_no_atomics(self):
        code = self.emitted((CASES / "ops" / "pooling_scatter.fx").read_text(), "--dim", "n=64")
        self.assertEqual(set(re.findall(r"atomic\w+(?:<.*>)?\(&(out_\w+)", code)), {"out_c"})

    def test_the_cases_of_a_kernel_share_a_grid(self):
        for name in ("cases_in_one_grid", "cut_beside_a_reduction"):
            with self.subTest(name):
                report = self.fxcc("explain", CASES / "kernels" / f"{name}.fx", "--json")
                (kernel,) = json.loads(report)["kernels"]
                self.assertGreater(len(kernel["parts"]), 1)

    def test_computed_positions_need_no_checks(self):
        code = self.emitted(
            'def forward(x: "f32[64, 50]"):\n'
            "    at = _to_copy(mul(arange(99), 0.5), dtype=torch.int64)\n"
            "    return (index(x, [None, at]),)\n"
        )
        self.assertNotIn("report_index", code)

    def test_long_rows_stay_on_chip_in_a_cluster(self):
        (kernel,) = self.explain("long_softmax")["kernels"]
        self.assertGreater(kernel["cluster"], 1)
        self.assertIn("resident=1", kernel["parts"][0]["schedule"])
        (kernel,) = self.explain("long_softmax", "--arch", "sm_89")["kernels"]
        self.assertEqual(kernel["cluster"], 1)

    def test_only_a_long_loop_over_rows_is_paced(self):
        graph = (CASES / "kernels" / "paced_rows.fx").read_text()
        self.assertNotIn("pace.keep()", self.emitted(graph.replace("rows,", "20000,")))
        code = self.emitted(graph.replace("rows,", "900000,"))
        self.assertIn("pace.keep()", code)
        self.assertEqual(set(re.findall(r"prefetch\(&in_(\w+)", code)), {"g", "x", "scale"})

    def test_sums_across_a_few_long_rows_join_each_other(self):
        graph = (
            'def forward(g: "f32[96, 5120]", x: "f32[96, 5120]"):\n'
            "    p = mul(g, x)\n"
            "    return (sub(g, mul(x, mean(p, [1], True))), sum(p, [0]), sum(g, [0]))\n"
        )
        code = self.emitted(graph)
        self.assertEqual(code.count("// Schedule: column"), 1)
        self.assertNotIn("_partial", code)

    def test_a_mask_loads_its_floats_once_for_several_rows(self):
        code = self.emitted(
            'def forward(keep: "f32[6, 1, 1536]", at: "i16[1536, 1]"):\n'
            "    return (logical_and(_to_copy(keep, dtype=torch.bool), gt(at, 0)),)\n"
        )
        self.assertRegex(code, r"&in_keep\[outer\b")

    def test_a_column_is_compiled_to_run_in_one_wave(self):
        code = self.emitted(
            'def forward(x: "bf16[20000, 384]"):\n    return var_mean(x, [0])\n',
            *("--multiprocessors", "100"),
        )
        blocks = int(re.search(r"Launch: (\d+) blocks", code)[1])
        self.assertGreater(blocks, 100)
        self.assertRegex(code, rf"__launch_bounds__\(\d+, {-(-blocks // 100)}\)")

    def test_the_sampler_needs_few_variants_and_little_workspace(self):
        ranges = set()
        for batch in (1, 2, 8, 9, 31, 128, 129, 256, 1000, 4096):
            report = self.explain("sampler", "--dim", f"batch={batch}")
            (symbol,) = report["symbols"]
            ranges.add((symbol["lowest"], symbol["highest"]))
            self.assertEqual((len(report["kernels"]), report["guards"]), (1, []))
            self.assertLess(report["workspace_bytes"], 1 << 20)
        self.assertLessEqual(len(ranges), 4)

    def test_pooling_and_resizing_need_few_variants(self):
        for call in (
            "adaptive_avg_pool2d(x, [7, 7])",
            "adaptive_max_pool2d(x, [5, 3])",
            "_adaptive_avg_pool2d_backward(new_ones(x, [1, 2, 7, 7]), x)",
            "upsample_bilinear2d(x, [32, 16], False)",
            "upsample_nearest2d(x, None, [0.5, 0.5])",
        ):
            graph = self.write("g.fx", f'def forward(x: "f32[1, 2, n, 16]"):\n    return {call}\n')
            variants = set()
            for n in range(7, 512, 23):
                report = json.loads(self.fxcc("explain", graph, "--json", "--dim", f"n={n}"))
                variants.add((report["symbols"][0]["lowest"], *report["guards"]))
            self.assertLessEqual(len(variants), 6, call)


if __name__ == "__main__":
    unittest.main()
