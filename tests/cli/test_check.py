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
            "    out0[1, 0] is -6, not -4\n",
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


if __name__ == "__main__":
    unittest.main()
