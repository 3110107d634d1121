"""fxcc check passes what is right, and fails a GPU that the tests make wrong."""

import unittest

from command import NEGATE, NO_GPU, SOFTMAX, STAND_IN, CommandTest, encode

SINGLE = 'def forward(x: "f32[n]"):\n    return exp(x)\n'
THROUGH_HALF = """def forward(x: "bf16[n]"):
    return convert_element_type(exp(x), torch.float32)
"""
FROM_HALF = """def forward(x: "bf16[n]"):
    return exp(convert_element_type(x, torch.float32))
"""


class RealKernels(CommandTest):
    def test_without_a_gpu_it_checks_the_emulator(self):
        done = self.attempt("check", self.write("g.fx", SOFTMAX), "--dim", "rows=5", env=NO_GPU)
        self.assertEqual(done.stdout, "g.fx: emu agrees with the reference\n", done.stderr)
        self.assertIn("using --device emu", done.stderr)
        self.assertEqual(done.returncode, 0)


class FaultyGpu(CommandTest):
    program = STAND_IN

    def verdict(self, graph, count, fault):
        words = ["check", "-", "--dim", f"n={count}"]
        done = self.attempt(*words, input=graph, env={"STAND_IN_FAULT": fault})
        self.assertEqual(done.stderr, "")
        self.assertEqual(done.returncode, int("differs from" in done.stdout))
        return done.stdout

    def test_it_shows_the_first_differences(self):
        self.write("in", encode(x=("F32", [2, 3], [1, 2, 3, 4, 5, 6])))
        words = ["check", self.write("g.fx", NEGATE), "--inputs", "in"]
        done = self.attempt(*words, env={"STAND_IN_FAULT": "2 2 1.5"})
        self.assertEqual(done.returncode, 1)
        self.assertEqual(
            done.stdout,
            "g.fx: cuda differs from the reference\n"
            "  out0: 2 of 6 values differ by more than 0.0001 of their size\n"
            "    out0[0, 2] is -4.5, not -3\n"
            "    out0[1, 0] is -6, not -4\n"
            "  the first node that differs is 'y', on line 2: y = neg(x)\n",
        )

    def test_the_tolerance_follows_the_roundings_upstream(self):
        self.assertIn("agrees", self.verdict(SINGLE, 100, "0 100 1.00001"))
        self.assertIn("differs", self.verdict(SINGLE, 100, "0 100 1.008"))
        self.assertIn("differs", self.verdict(FROM_HALF, 100, "0 100 1.008"))
        self.assertIn("agrees", self.verdict(THROUGH_HALF, 100, "0 100 1.008"))
        self.assertIn("differs", self.verdict(THROUGH_HALF, 100, "0 100 1.1"))

    def test_a_small_error_everywhere(self):
        self.assertIn("over the whole tensor", self.verdict(THROUGH_HALF, 1000, "0 1000 1.008"))

    def test_a_rare_stray_is_let_pass_but_not_at_an_end_or_as_nan(self):
        self.assertIn("agrees", self.verdict(SINGLE, 500000, "1000 1 2"))
        for fault in ("1000 2 2", "0 1 2", "499999 1 2", "1000 1 nan", "1000 1 inf"):
            self.assertIn("differs", self.verdict(SINGLE, 500000, fault), fault)

    def test_integers_are_exact(self):
        graph = 'def forward(x: "i32[n]"):\n    return add(x, 1065353216)\n'
        self.assertIn("1 of 500000 values", self.verdict(graph, 500000, "1000 1 1.0000002"))

    def test_a_mutated_input_is_compared(self):
        graph = 'def forward(x: "f32[n]"):\n    c = copy_(x, exp(x))\n    return ()\n'
        self.assertIn("    x[3] is", self.verdict(graph, 8, "3 1 2"))

    def test_a_mutated_input_has_the_tolerance_of_its_roundings(self):
        graph = 'def forward(x: "f32[n]"):\n    c = copy_(x, exp(x))\n    return ()\n'
        self.assertIn("agrees", self.verdict(graph, 100, "0 100 1.00001"))
        self.assertIn("more than 0.0001 of", self.verdict(graph, 100, "0 100 1.008"))

    def test_nans_from_random_inputs_hide_nothing(self):
        text = self.verdict(SINGLE.replace("exp", "sqrt"), 100, "0 100 2")
        self.assertIn("100 of 100 values differ", text)

    def test_several_graphs_go_on_past_a_bad_one(self):
        self.write("a.fx", NEGATE)
        self.write("b.fx", NEGATE.replace("neg", "frobnicate"))
        self.write("c.fx", SINGLE)
        words = ["check", "a.fx", "b.fx", "c.fx", "--dim", "rows=2", "--dim", "n=3"]
        self.assertEqual(
            self.refuses(2, "frobnicate", *words).stdout,
            "a.fx: cuda agrees with the reference\nb.fx: not checked\n"
            "c.fx: cuda agrees with the reference\n",
        )


LONG = """def forward(x: "f32[rows, 6]", w: "f32[6]", unused: "f32[2]", total: "f32[6]"):
    a = exp(x)
    pair = max(a, 1, True)
    b = div(a, pair[0])
    c = permute(mul(b, w), [1, 0])
    aside = tanh(w)
    wrong = cos(c)
    d = sum(wrong, [1])
    e = add(d, sum(full([rows], 1.0)))
    copy_(total, e)
    return (aside, pair[1])
"""


class Shrinking(CommandTest):
    program = STAND_IN

    def failure(self, swap, *words):
        done = self.attempt("check", *words, env={"STAND_IN_SWAP": swap})
        self.assertEqual((done.returncode, done.stderr), (1, ""))
        return done.stdout

    def reproduce(self, swap, printed):
        words = printed.split("a small graph that fails: fxcc check ")[1].split()
        self.assertIn("differs from", self.failure(swap, *words))
        self.assertIn("agrees with", self.fxcc("check", *words))

    def test_it_names_the_first_node_that_differs(self):
        words = [self.write("g.fx", LONG), "--dim", "rows=40"]
        self.assertIn("'wrong', on line 7: wrong = cos(c)", self.failure("cos sin", *words))
        self.assertIn("'a', on line 2", self.failure("exp erf", *words))
        self.assertIn("'aside', on line 6", self.failure("tanh sinh", *words))
        self.assertIn("'e', on line 9", self.failure("add sub", *words))
        text = self.failure("exp erf", self.write("g.fx", SINGLE), "--dim", "n=4")
        self.assertIn("exp(x)", text.splitlines()[-1])

    def test_minify_leaves_the_faulty_node_at_small_sizes(self):
        words = [self.write("g.fx", LONG), "--dim", "rows=40", "--minify"]
        printed = self.failure("cos sin", *words, "-o", "small.fx")
        small = 'def forward(\n    c: "f32[6, 1]",\n):\n    wrong = cos(c)\n    return [wrong]\n'
        self.assertEqual(self.listing(), {"g.fx": LONG.encode(), "small.fx": small.encode()})
        self.reproduce("cos sin", printed)
        self.assertTrue(self.failure("cos sin", *words).endswith(small))
        self.reproduce("add sub", self.failure("add sub", *words, "-o", "small.fx"))

    def test_minify_saves_the_inputs_where_random_ones_pass(self):
        graph = (
            'def forward(x: "f32[5]"):\n  big = mul(x, 7777)\n  y = clamp(big, max=100)\n  return y'
        )
        printed = self.failure("100 200", self.write("g.fx", graph), "--minify", "-o", "small.fx")
        self.assertNotIn("mul", (self.folder / "small.fx").read_text())
        self.assertIn("--inputs small.fx.safetensors", printed)
        self.reproduce("100 200", printed)

    def test_minify_writes_nothing_for_a_graph_that_passes(self):
        self.fxcc("check", self.write("g.fx", NEGATE), "--dim", "rows=2", "--minify", "-o", "out")
        self.assertEqual(list(self.listing()), ["g.fx"])
        self.refuses(2, "takes one graph", "check", "g.fx", "g.fx", "--minify")
        self.refuses(2, "--minify finds", "check", "g.fx", "-o", "out")


class Keeping(CommandTest):
    GRAPH = 'def forward(x: "f32[2]"):\n  a = neg(x)\n  b = mul(a, 3)\n  c = abs(b)\n  return c\n'

    def test_kept_nodes_follow_the_outputs(self):
        results = self.results(self.GRAPH, "--keep", "b", "--keep=a", x=("F32", [2], [1, -2]))
        values = {name: result[2] for name, result in results.items()}
        self.assertEqual(values, {"out0": [3, 6], "out1": [-3, 6], "out2": [-1, 2]})

    def test_an_unknown_node(self):
        self.refuses(2, "no node 'd' to keep", "run", self.write("g.fx", self.GRAPH), "--keep", "d")


if __name__ == "__main__":
    unittest.main()
