"""What attention's masks, repeated heads and spellings become, and that its results stay."""

import json
import re
import unittest

from command import CommandTest

GRAPH = """def forward(q: "bf16[2, 2, n, 8]", pad: "b8[2, 1, 1, n]"):
    k = arange(n)
    i = unsqueeze(k, 1)
    zero = new_zeros(q, [n, n])
    {}
    y = scaled_dot_product_attention(q, q, q, mask)
    return (y,)
"""
PACKED = (
    "p = expand(k, [2, n]); c = cat([sub(slice(p, 1, 0, 1), {}), p], 1); "
    "s = cumsum(ne(sub(slice(c, 1, 1), slice(c, 1, 0, n)), 1), 1); "
    "same = eq(view(s, [2, 1, n, 1]), view(s, [2, 1, 1, n])); "
    "mask = where(logical_and(le(k, i), same), zero, -65504.0)"
)
FLAG, BOTH, BIAS, NOTHING = "causal", "causal bias", "bias", ""
MASKS = {
    "mask = le(k, i)": FLAG,
    "mask = gt(sub(i, k), -1)": FLAG,
    "mask = tril(ones([n, n], dtype=torch.bool))": FLAG,
    "mask = triu(full_like(zero, -inf), 1)": FLAG,
    "mask = log(tril(ones_like(zero)))": FLAG,
    "mask = mul(sub(1, tril(ones_like(zero))), -3e38)": FLAG,
    "mask = masked_fill(zero, gt(k, i), -65504.0)": FLAG,
    "c = cumsum(ones_like(k), 0); mask = le(c, unsqueeze(c, 1))": FLAG,
    PACKED.format(1): FLAG,
    "mask = ge(i, 0)": NOTHING,
    "mask = where(logical_and(le(k, i), lt(sub(i, k), 4)), zero, -65504.0)": "causal window=4",
    "mask = triu(tril(ones([n, n], dtype=torch.bool)), -6)": "causal window=7",
    "mask = eq(k, i)": "causal window=1",
    "mask = logical_and(le(k, i), logical_or(lt(sub(i, k), 4), eq(k, 0)))": BOTH,
    "mask = logical_and(le(k, i), pad)": BOTH,
    "mask = add(where(le(k, i), zero, -inf), where(pad, zero, -65504.0))": BOTH,
    # A query whose keys are all padding would see the later ones too.
    "mask = where(logical_and(le(k, i), pad), zero, -65504.0)": BIAS,
    "mask = where(lt(k, i), zero, -65504.0)": BIAS,
    "mask = where(le(k, i), zero, -5.0)": BIAS,
    "mask = le(k, add(i, 1))": BIAS,
    "mask = ge(k, i)": BIAS,
    PACKED.format(2): BOTH,
}


CACHED = """def forward(q: "bf16[1, 2, n, 8]", cache: "bf16[1, 2, c, 8]"):
    k = cat([cache, q], 2)
    seen = le(arange(c + n), unsqueeze(add(arange(n), {}), 1))
    y = scaled_dot_product_attention(q, k, k, where(seen, new_zeros(q, []), -65504.0))
    return (y,)
"""
REPEATED = """def forward(q: "bf16[2, 6, n, 8]", k: "bf16[2, 2, n, 8]", v: "bf16[2, 2, n, 8]"):
    keys = reshape(expand(unsqueeze(k, 2), [2, 2, 3, n, 8]), [2, 6, n, 8])
    values = reshape(expand(unsqueeze(v, 2), [2, 2, 3, n, 8]), [2, 6, n, 8])
    y = _scaled_dot_product_cudnn_attention(q, keys, values, None, True)
    g = _scaled_dot_product_cudnn_attention_backward(
        q, q, keys, values, y[0], y[1], y[6], y[7], None, None, None, n, n, 0.0, False)
    return (g[0], sum(view(g[1], [2, 2, 3, n, 8]), 2), {})
"""
SPELT_OUT = """def forward(x: "bf16[80, 16, 3, 8]", w: "bf16[24, 128]", bias: "f32[16, 16]"):
    q = _to_copy(transpose(x, 1, 2), dtype=torch.float32)
    scores = matmul(mul(q, 0.5), mul(transpose(q, -2, -1), 0.5))
    y = matmul(_safe_softmax(scores, -1), q)
    rows = reshape(transpose(_to_copy(y, dtype=torch.bfloat16), 1, 2), [1280, 24])
    return (mm(rows, w),)
"""


def mask_in(plan):
    call = plan[plan.index("call attention") :]
    words = ["causal"] * ("causal=true" in call) + re.findall(r"(?:ahead|window)=\S+", call)
    return " ".join(words + ["bias"] * (call.count("reads ") > 3))


class Calls(CommandTest):
    def test_repeated_heads_are_read_through_where_their_gradients_are_summed(self):
        for last, heads in (
            ("sum(view(g[2], [2, 2, 3, n, 8]), 2)", "2"),
            ("sum(view(g[2], [2, 3, 2, n, 8]), 1)", "6"),
            ("amax(view(g[2], [2, 2, 3, n, 8]), 2)", "6"),
            ("g[2]", "6"),
        ):
            with self.subTest(last):
                graph = self.write("g.fx", REPEATED.format(last))
                plan = self.fxcc("compile", graph, "--emit", "plan", "--dim", "n=12")
                found = re.findall(r"call attention.*\n.*\n.*bf16\[2, (\d)", plan)
                self.assertEqual(found, ["2", heads])
                self.fxcc("check", graph, "--device", "emu", "--dim", "n=12")

    def test_only_pytorchs_own_spelling_is_one_call(self):
        def report(text):
            found = json.loads(self.fxcc("explain", self.write("g.fx", text), "--json"))
            return [call["routine"] for call in found["library_calls"]], found["kernels"]

        self.assertEqual(report(SPELT_OUT), (["attention", "matmul"], []))
        for old, new in (
            ("_safe_softmax(scores, -1)", "softmax(scores, -1)"),
            ("(scores, -1)", "(scores, -2)"),
            ("(scores, -1)", "(transpose(scores, -2, -1), -1)"),
            ("(scores, -1)", "(add(scores, bias), -1)"),
            ("mul(q, 0.5)", "sin(q)"),
            ("(mm(rows, w),)", "(mm(rows, w), y)"),
        ):
            with self.subTest(new):
                self.assertNotIn("attention", report(SPELT_OUT.replace(old, new))[0])


class Masks(CommandTest):
    def test_what_each_becomes(self):
        for mask, wanted in MASKS.items():
            for stated in "n", "24":
                with self.subTest(mask, n=stated):
                    text = GRAPH.format(mask.replace("; ", "\n    "))
                    graph = self.write("g.fx", re.sub(r"\bn\b", stated, text))
                    words = ["--dim", "n=24"] * (stated == "n")
                    plan = self.fxcc("compile", graph, "--emit", "plan", *words)
                    self.assertEqual(mask_in(plan), wanted)

    def test_the_last_query_may_line_up_with_the_last_key(self):
        for shift, wanted in (
            ("c", "causal ahead=c"),
            ("c + 1", BIAS),
            ("c - 1", "causal ahead=c bias"),
        ):
            with self.subTest(shift):
                graph = self.write("g.fx", CACHED.format(shift))
                sizes = "--dim", "n=12", "--dim", "c=20"
                self.assertEqual(
                    mask_in(self.fxcc("compile", graph, "--emit", "plan", *sizes)), wanted
                )
                self.fxcc("check", graph, "--device", "emu", *sizes)

    def test_results_are_the_references(self):
        lines = "\n    ".join(
            f"{mask}; y{at} = scaled_dot_product_attention(q, q, q, mask)".replace("; ", "\n    ")
            for at, mask in enumerate(MASKS)
        )
        results = ", ".join(f"y{at}" for at in range(len(MASKS)))
        graph = self.write("g.fx", GRAPH.format(lines).replace("(y,)", f"({results})"))
        for size in "n=6", "n=12":
            self.fxcc("check", graph, "--device", "emu", "--dim", size)


if __name__ == "__main__":
    unittest.main()
