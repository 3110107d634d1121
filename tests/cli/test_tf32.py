"""--tf32 marks float32 products and convolutions, and nothing else."""

import unittest

from command import CommandTest

GRAPH = """def forward(x: "{0}[2, 16, 32, 32]", w: "{0}[16, 16, 3, 3]"):
    return ({1},)
"""


class Tf32(CommandTest):
    def test_only_float32_products_and_convolutions_are_marked(self):
        for dtype, call, is_marked in (
            ("f32", "matmul(x, x)", True),
            ("f32", "conv2d(x, w)", True),
            ("f32", "scaled_dot_product_attention(x, x, x)", False),
            ("f64", "matmul(x, x)", False),
            ("bf16", "conv2d(x, w)", False),
        ):
            with self.subTest(call, dtype=dtype):
                words = "compile", self.write("g.fx", GRAPH.format(dtype, call)), "--emit", "plan"
                self.assertNotIn("tf32", self.fxcc(*words))
                self.assertEqual("tf32" in self.fxcc(*words, "--tf32"), is_marked)

    def test_a_bundle_keeps_the_choice(self):
        graph = self.write("g.fx", GRAPH.format("f32", "matmul(x, x)"))
        self.fxcc("compile", graph, "--tf32", "--emit", "bundle", "-o", "b")
        self.assertIn("tf32", self.fxcc("compile", "b", "--emit", "plan"))
        self.refuses(2, "when you make it", "run", "b", "--device", "cpu", "--tf32")


if __name__ == "__main__":
    unittest.main()
