"""fxcc bench: its arithmetic and sweeps on a stand-in, and a real timing if there is a GPU."""

import json
import unittest

from command import NEGATE, NO_GPU, STAND_IN, CommandTest, has_gpu

# The stand-in runs each op as a step. These read and write 24 bytes a row each.
TWO_STEPS = 'def forward(x: "f32[rows, 3]"):\n    y = exp(x)\n    z = sin(y)\n    return (z,)\n'


class RealGpu(CommandTest):
    def test_it_needs_one(self):
        words = ["bench", self.write("g.fx", NEGATE), "--dim", "rows=1"]
        self.refuses(1, "NVIDIA driver", *words, env=NO_GPU)

    @unittest.skipUnless(has_gpu(), "there is no GPU")
    def test_a_timing(self):
        text = self.fxcc("bench", self.write("g.fx", NEGATE), "--dim", "rows=1000", "--json")
        (kernel,) = json.loads(text)["kernels"]
        self.assertEqual(kernel["bytes"], 24000)
        self.assertGreater(kernel["microseconds"], 0)


class StandIn(CommandTest):
    program = STAND_IN

    def setUp(self):
        super().setUp()
        self.write("a.fx", TWO_STEPS)

    def test_json(self):
        run = json.loads(self.fxcc("bench", "a.fx", "--dim", "rows=250", "--json"))
        keys = ("bytes", "microseconds", "copy_microseconds", "copy_share")
        figures = [[entry[key] for key in keys] for entry in [run, *run["kernels"]]]
        self.assertEqual(figures, [[12000, 100, 12, 0.12], [6000, 10, 6, 0.6], [6000, 20, 6, 0.3]])

    def test_tables(self):
        lines = self.fxcc("bench", "a.fx", "--dim", "rows=250").splitlines()
        self.assertIn("a copy moves 1 GB/s", lines[0])
        self.assertEqual(lines[2].split()[:4], ["10.00", "6", "kB", "60%"])
        self.assertEqual(lines[4].split(), ["100.00", "12", "kB", "12%", "in", "all"])
        _, line = self.fxcc("bench", "a.fx", "--dim", "rows=250", "--brief").splitlines()
        self.assertEqual(line.split(), ["a.fx", "auto", "100.00", "12.00", "10.00", "20.00"])

    def test_a_sweep_keeps_its_order_and_goes_on_past_errors(self):
        self.write("bad.fx", NEGATE.replace("neg", "frobnicate"))
        self.write("fixed.fx", NEGATE.replace("rows", "2"))
        graphs = ["a.fx", "bad.fx", "missing.fx", "fixed.fx"] * 5
        flags = ["--dim", "rows=2", "--schedule", "auto", "--schedule", "map", "--json", "-j", 2]
        done = self.refuses(2, "frobnicate", "bench", *graphs, *flags)
        runs = [json.loads(line) for line in done.stdout.splitlines()]
        self.assertEqual(
            [(run["graph"], run["schedule"], "error" in run) for run in runs],
            [(g, s, g in ("bad.fx", "missing.fx")) for g in graphs for s in ("auto", "map")],
        )

    def test_a_dim_that_no_graph_has(self):
        self.refuses(2, "none of the graphs .* 'row'", "bench", "a.fx", "a.fx", "--dim", "row=2")

    def test_a_real_gpu_keeps_its_own_figures(self):
        words = ["run", "a.fx", "--dim", "rows=2", "--multiprocessors", 2]
        self.refuses(2, "cannot change a real GPU", *words)


if __name__ == "__main__":
    unittest.main()
