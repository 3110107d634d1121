"""--deterministic refuses what depends on the order of atomics, and nothing else."""

import unittest

from command import CommandTest

GRAPH = """def forward(x: "{0}[64, 8]", rows: "i64[64]", at: "i64[64, 8]"):
    y = {1}
    return (y,)
"""
POOLING = """def forward(g: "f32[6, 16]", k: "i8[2, 3, 4, 4]"):
    at = prims._low_memory_max_pool_offsets_to_indices(k, [3, 3], [8, 8], [2, 2], [1, 1], [1, 1])
    return (scatter_add(full([6, 64], 0.0), 1, reshape(at, [6, 16]), g),)
"""
REFUSED = [
    ("f32", "index_add(x, 0, rows, x)"),
    ("bf16", "index_put(x, [rows], x, True)"),
    ("f64", "scatter_add(x, 0, at, x)"),
    ("f32", "scatter_reduce(x, 0, at, x, 'mean')"),
    ("f16", "index_reduce(x, 0, rows, x, 'prod')"),
    ("f64", "scatter_reduce(x, 0, at, x, 'amax')"),
    ("f32", "embedding_dense_backward(x, rows, 10, -1, False)"),
]
KEPT = [
    ("i32", "index_add(x, 0, rows, x)"),
    ("f32", "index_put(x, [rows], x)"),
    ("f32", "scatter(x, 0, at, x)"),
    ("f32", "scatter_reduce(x, 0, at, x, 'amax')"),
    ("f32", "scatter_add(x, 1, slice(at, 1, 0, 1), x)"),
]


class Deterministic(CommandTest):
    def test_floats_combined_in_any_order_are_refused(self):
        for case in REFUSED:
            with self.subTest(case):
                graph = self.write("g.fx", GRAPH.format(*case))
                done = self.refuses(
                    2, "'y' .* not deterministic", "compile", graph, "--deterministic"
                )
                self.assertIn("g.fx:2:", done.stderr)

    def test_extremes_are_refused_before_sm_80(self):
        graph = self.write("g.fx", GRAPH.format("f32", "scatter_reduce(x, 0, at, x, 'amin')"))
        self.refuses(2, "not deterministic", "compile", graph, "--deterministic", "--arch=sm_75")

    def test_every_command_refuses(self):
        graph = self.write("g.fx", GRAPH.format(*REFUSED[0]))
        for words in (
            "run --device cpu",
            "check --device emu",
            "explain",
            "compile --emit bundle -o b",
        ):
            with self.subTest(words):
                self.refuses(2, "not deterministic", *words.split(), graph, "--deterministic")

    def test_other_scatters_are_unchanged(self):
        for case in KEPT:
            with self.subTest(case):
                graph = self.write("g.fx", GRAPH.format(*case))
                self.assertEqual(
                    self.fxcc("compile", graph, "--deterministic"), self.fxcc("compile", graph)
                )

    def test_max_poolings_backward_pass_gathers_instead(self):
        graph = self.write("g.fx", POOLING)
        self.assertRegex(self.fxcc("compile", graph), r"atomic\w+(<\d>)?\(&out_")
        self.assertNotRegex(self.fxcc("compile", graph, "--deterministic"), r"atomic.*\(&out_")
        inputs = {
            "g": ("F32", [6, 16], range(96)),
            "k": ("I8", [2, 3, 4, 4], [(4, 5, 7, 8, 8)[i % 5] for i in range(96)]),
        }
        self.assertEqual(
            self.results(POOLING, "--deterministic", device="emu", **inputs),
            self.results(POOLING, **inputs),
        )

    def test_it_cannot_vouch_for_tuning_or_a_finished_bundle(self):
        graph = self.write("g.fx", GRAPH.format(*KEPT[0]))
        self.refuses(2, "by the clock", "run", graph, "--deterministic", "--tune")
        self.fxcc("compile", graph, "--deterministic", "--emit", "bundle", "-o", "b")
        self.refuses(2, "when you make it", "run", "b", "--device", "cpu", "--deterministic")


if __name__ == "__main__":
    unittest.main()
