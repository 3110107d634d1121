"""What the command shows of library calls, marked inputs and long compilations."""

import contextlib
import json
import os
import pty
import unittest

from command import CommandTest

HEAD = """def forward(logits: "bf16[4096, 5008][5056, 1]", w: "f32[5003, 64]"):
    g = exp(slice(logits, 1, 0, 5003))
    y = mm(g, _to_copy(w, dtype=torch.bfloat16))
    return (y,)
"""
CAUSAL = """def forward(q: "f16[2, 4, 512, 32]"):
    i = arange(512)
    y = scaled_dot_product_attention(q, q, q, le(i, unsqueeze(i, 1)))
    return (y,)
"""
BROADCAST = """def forward(x: "f16[n, 1, 64]", w: "f16[64, 32]"):
    y = bmm(x, expand(w, [n, 64, 32]))
    return (y,)
"""
SLICED = """def forward(x: "bf16[256, 64]", w: "bf16[64, 1008]"):
    return (slice(mm(x, w), 1, 0, 1001),)
"""
TWO_PRODUCTS = """def forward(x: "bf16[2048, 64]", v: "bf16[64, 2048]", w: "bf16[64, 2048]"):
    a = mm(x, v)
    b = mm(x, w)
    return (_to_copy(a, dtype=torch.float32), _to_copy(b, dtype=torch.float32))
"""
STEM = """def forward(x: "bf16[4, 3, 64, 64]", w: "bf16[32, 3, 3, 3]"):
    return (conv2d(x, w, None, 2, 1),)
"""


class Models(CommandTest):
    def explained(self, graph, *words):
        return json.loads(self.fxcc("explain", self.write("g.fx", graph), "--json", *words))

    def test_odd_rows_are_padded_without_a_copy(self):
        report = self.explained(HEAD)
        self.assertEqual(len(report["library_calls"]), 1)
        self.assertGreater(report["workspace_bytes"], 4095 * 5056 * 2)
        self.assertLess(report["workspace_bytes"], 1.1 * 4096 * 5056 * 2)

    def test_an_odd_depth_is_filled_with_zeros_to_whole_packets(self):
        plan = self.fxcc("compile", self.write("g.fx", HEAD), "--emit", "plan")
        self.assertIn("bf16[1, 4096, 5008][", plan)
        self.assertIn("bf16[1, 5008, 64][", plan)

    def test_padding_never_lands_in_the_gaps_of_a_donated_input(self):
        report = self.explained(HEAD.replace("5008]", "5003]"), "--donate", "logits")
        self.assertGreater(report["workspace_bytes"], 4095 * 5056 * 2)

    def test_attention_past_the_grid_of_cudnn_is_two_products(self):
        for sizes, calls in ("65535, 2", 1), ("65536, 2", 2), ("2, 65536", 2):
            graph = f'def forward(q: "f16[{sizes}, 64, 64]"):\n'
            graph += "    return scaled_dot_product_attention(q, q, q)"
            self.assertEqual(len(self.explained(graph)["library_calls"]), calls)

    def test_a_bfloat16_convolution_is_widened_before_sm_80(self):
        graph = self.write("g.fx", STEM.replace("[4, 3,", "[4, 16,").replace("[32, 3,", "[32, 16,"))
        for arch, dtype in ("sm_75", "f32"), ("sm_80", "bf16"):
            plan = self.fxcc("compile", graph, "--emit", "plan", "--arch", arch)
            self.assertRegex(plan, rf"convolution.*\n.*\b{dtype}\[4, 16, 64, 64\]")
        self.fxcc("check", graph, "--device", "emu", "--arch", "sm_75")

    def test_a_padded_result_is_returned_where_it_lies(self):
        self.assertEqual(self.explained(SLICED)["kernels"], [])

    def test_a_result_is_converted_before_the_next_product(self):
        report = self.explained(TWO_PRODUCTS)
        self.assertLess(report["workspace_bytes"], 1.1 * 2048 * 2048 * 2)

    def test_the_reader_of_a_large_product_starts_at_its_end(self):
        graph = 'def forward(x: "f32[{}, 16]", w: "f32[16, 4096]"):\n    return amax(mm(x, w), 1)\n'
        for rows, runs_backwards in (200, False), (2000, True):
            code = self.fxcc("compile", self.write("g.fx", graph.format(rows)))
            self.assertEqual("gridDim.x - 1 - blockIdx.x" in code, runs_backwards)
        self.fxcc("check", "g.fx", "--device", "emu")

    def test_a_second_pass_over_a_large_operand_starts_at_its_end(self):
        graph = 'def forward(x: "f32[{}, 64]"):\n    return sub(x, amax(x))\n'
        for rows, backwards in (50_000, 0), (200_000, 1):
            code = self.fxcc("compile", self.write("g.fx", graph.format(rows)))
            self.assertEqual(code.count("gridDim.x - 1 - blockIdx.x"), backwards)

    def test_an_images_first_convolution_is_a_product(self):
        (call,) = self.explained(STEM)["library_calls"]
        self.assertEqual(call["routine"], "matmul")

    def test_marks_take_the_place_of_the_workspace(self):
        report = self.explained(HEAD, "--donate", "logits", "--constant", "1")
        self.assertEqual(report["workspace_bytes"], 0)
        self.assertEqual([step.get("runs_once") for step in report["kernels"]], [True, None])

    def test_an_unknown_input_cannot_be_marked(self):
        self.refuses(2, "no input 'z'", "explain", self.write("g.fx", HEAD), "--donate", "z")

    def test_a_causal_mask_is_not_stored(self):
        self.assertEqual(self.explained(CAUSAL)["kernels"], [])

    def test_a_broadcast_batch_is_one_product(self):
        plan = self.fxcc(
            "compile", self.write("g.fx", BROADCAST), "--emit", "plan", "--dim", "n=50"
        )
        self.assertIn("reads x: f16[1, n, 64]", plan)

    def test_a_terminal_is_shown_progress(self):
        sizes = range(1000, 1600, 50)
        inputs = ", ".join(f'x{n}: "f32[9000, {n}]"' for n in sizes)
        results = ", ".join(f"softmax(x{n}, 1)" for n in sizes)
        graph = self.write("g.fx", f"def forward({inputs}):\n    return ({results})\n")
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        words = ("compile", graph, "--emit", "bundle", "-o", "out")
        done = self.attempt(*words, stderr=theirs, env={"TERM": "xterm"})
        os.write(theirs, b".")
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # a terminal's end is an error, not an empty read
            while chunk := os.read(ours, 1 << 16):
                shown += chunk
        if b"NVRTC" in shown:
            self.skipTest("there is no NVRTC")
        self.assertEqual(done.returncode, 0)
        self.assertIn(b"compiling kernels: 1 of", shown)
        self.assertTrue(shown.endswith(b"\033[K."))


if __name__ == "__main__":
    unittest.main()
