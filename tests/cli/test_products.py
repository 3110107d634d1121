"""Grouped and scaled products through the command: odd offsets, plans and refusals."""

import json
import unittest

from command import CommandTest, has_gpu

DEVICES = ["cpu", "emu", *["cuda"] * has_gpu()]
GROUPED = """def forward(x: "f32[rows, 4]", w: "f32[40, 4, 4]", ends: "i32[40]"):
    return (_grouped_mm(x, w, ends), _grouped_mm(t(x), x, ends))
"""
EXPERTS = """def forward(x: "bf16[rows, 512]", w: "bf16[64, 256, 512]", ends: "i32[64]"):
    y = _grouped_mm(x, transpose(w, 1, 2), ends)
    return (silu(slice(y, 1, 0, 128)) * slice(y, 1, 128, 256),)
"""
SCALED = """def forward(x: "f8e4m3fn[800, 256]", w: "f8e4m3fn[768, 256]", a: "f32[800, 1]",
            b: "f32[1, 768]"):
    return _scaled_mm(x, t(w), a, b, None, None, torch.bfloat16)
"""


def grouped_inputs(rows, ends):
    """Every row is ones, and the matrix of group g sums them to g + 1."""
    return {
        "x": ("F32", [rows, 4], [1] * 4 * rows),
        "w": ("F32", [40, 4, 4], [(at // 16 + 1) / 4 for at in range(40 * 16)]),
        "ends": ("I32", [40], ends),
    }


class Products(CommandTest):
    def explain(self, text, *words):
        return json.loads(self.fxcc("explain", "-", "--json", *words, input=text))

    def test_a_row_has_the_first_group_that_ends_after_it_or_none(self):
        ends = [0, 2, 1, *[0] * 32, 3, 5, 4, 5, 5]
        for device in DEVICES:
            for rows in 6, 200:
                found = self.results(GROUPED, device=device, **grouped_inputs(rows, ends))
                self.assertEqual(found["out0"][2][::4], [2, 2, 36, 37, 37] + [0] * (rows - 5))
                self.assertEqual(found["out1"][2][::16], [0, 2, *[0] * 33, 1, 2, 0, 0, 0])

    def test_an_offset_past_the_rows_is_an_error(self):
        self.results(GROUPED, **grouped_inputs(6, [6] * 40))
        for device, end in zip(DEVICES, [7, -1, 1 << 30], strict=False):
            with self.assertRaisesRegex(AssertionError, f"met the index {end}"):
                self.results(GROUPED, device=device, **grouped_inputs(6, [*[6] * 39, end]))

    def test_few_rows_read_only_their_experts(self):
        report = self.explain(EXPERTS, "--dim", "rows=4")
        self.assertEqual((len(report["kernels"]), report["library_calls"]), (2, []))
        self.assertLess(report["bytes"], 5 * 256 * 512 * 2)

    def test_scales_go_to_the_library_where_it_takes_them(self):
        for arch, kernels in ("sm_90", 0), ("sm_89", 1), ("sm_80", 2):
            report = self.explain(SCALED, "--arch", arch)
            self.assertEqual((len(report["kernels"]), len(report["library_calls"])), (kernels, 1))

    def test_refusals(self):
        for cause, text in {
            "scales by blocks": SCALED.replace("800, 1]", "800, 2]"),
            "one depth": SCALED.replace("768, 256", "768, 128"),
            "one i32 offset for each group": EXPERTS.replace("i32[64]", "i32[63]"),
            "cannot give f64": "def forward(x: 'f16[2, 2]'):\n    return mm(x, x, torch.float64)",
        }.items():
            self.refuses(2, cause, "compile", "-", input=text)


if __name__ == "__main__":
    unittest.main()
