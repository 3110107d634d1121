"""What the command shows of library calls, marked inputs and long compilations."""

import contextlib
import json
import os
import pty
import unittest

from command import CommandTest

HEAD = """def forward(logits: "bf16[4096, 5003][5056, 1]", w: "f32[5003, 64]"):
    g = exp(logits)
    y = mm(g, _to_copy(w, dtype=torch.bfloat16))
    return (y,)
"""
CAUSAL = """def forward(q: "f16[2, 4, 64, 32]"):
    i = arange(64)
    y = scaled_dot_product_attention(q, q, q, le(i, unsqueeze(i, 1)))
    return (y,)
"""
BROADCAST = """def forward(x: "f16[n, 1, 64]", w: "f16[64, 32]"):
    y = bmm(x, expand(w, [n, 64, 32]))
    return (y,)
"""


class Models(CommandTest):
    def explained(self, graph, *words):
        return json.loads(self.fxcc("explain", self.write("g.fx", graph), "--json", *words))

    def test_odd_rows_are_padded_without_a_copy(self):
        report = self.explained(HEAD)
        self.assertEqual(len(report["library_calls"]), 1)
        self.assertGreater(report["workspace_bytes"], 4095 * 5056 * 2)
        self.assertLess(report["workspace_bytes"], 1.1 * 4096 * 5056 * 2)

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
