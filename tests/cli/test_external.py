"""Collectives and custom ops through the command: types, plans, stand-ins and refusals."""

import json
import os
import unittest

from command import STAND_IN, CommandTest, has_gpu

MOCK_GPU = {"LD_LIBRARY_PATH": os.environ.get("FXCC_MOCK_DRIVER", "build/tests/cuda")}
C10D = "torch.ops._c10d_functional."
WRAPPED = "torch.ops.higher_order."
DEVICES = ["cpu", "emu", *["cuda"] * has_gpu()]


def function(*lines, head='x: "f32[4]"', result="(y,)"):
    return "\n    ".join([f"def forward({head}):", *lines, f"return {result}\n"])


CUSTOM = function(
    "a = exp(x)",
    "b = torch.ops.my.op.default(a, 'fast', eps=0.5)",
    'c: "f32[4]" = b[0]',
    'd: "i64[4]" = b[1]',
    "y = index(c, [d])",
    result="(c, y)",
)


class Plans(CommandTest):
    def calls(self, text, *words):
        plan = self.fxcc("compile", "-", "--emit", "plan", *words, input=text)
        return [line[5:] for line in plan.splitlines() if line.startswith("call ")]

    def explain(self, text, *words):
        return json.loads(self.fxcc("explain", "-", "--json", *words, input=text))

    def test_the_rest_is_compiled_around_a_step(self):
        report = self.explain(CUSTOM)
        self.assertEqual([kernel["step"] for kernel in report["kernels"]], [0, 2])
        self.assertEqual([step["routine"] for step in report["external_steps"]], ["my.op"])
        self.assertEqual(report["library_calls"], [])
        self.assertEqual(self.calls(CUSTOM), ["my.op(a, 'fast', eps=0.5)"])

    def test_a_type_may_come_from_the_command(self):
        text = function("a = torch.ops.my.op(x)", "y = neg(a)")
        self.refuses(2, "--input 'a=", "compile", "-", input=text)
        plan = self.fxcc("compile", "-", "--emit", "plan", "--input", "a=f16[n, 2]", input=text)
        self.assertIn("return y: f16[n, 2]", plan)

    def test_every_form_of_a_collective_is_one_step(self):
        for line, name, shape in [
            (C10D + "all_reduce_.default(x * 1, 'avg', '0')", "all_reduce", "[4]"),
            (C10D + "all_reduce_coalesced([x], 'sum', '0')[0]", "all_reduce", "[4]"),
            ("torch.ops.c10d_functional.all_reduce(x, 'sum', '', [0, 1], 2)", "all_reduce", "[4]"),
            (C10D + "all_gather_into_tensor(x, 3, '0')", "all_gather_into_tensor", "[12]"),
            (C10D + "all_gather_into_tensor_out(x, 2, '0', out=empty([8]))", "all_gather", "[8]"),
            (C10D + "reduce_scatter_tensor(x, 'sum', 2, '0')", "reduce_scatter_tensor", "[2]"),
            (C10D + "all_to_all_single(x, [1, 5], [2, 2], '0')", "all_to_all_single", "[6]"),
        ]:
            with self.subTest(line):
                text = function(f"a = {line}", f'y: "f32{shape}" = {C10D}wait_tensor(a)')
                (call,) = self.calls(text)
                self.assertRegex(call, f"^_c10d_functional.{name}.*input=.*group_size=")

    def test_the_percent_form_and_the_short_form(self):
        text = """graph():
    %x : [num_users=1] = placeholder[target=x]
    %a : [num_users=1] = call_function[target=torch.ops._c10d_functional.all_reduce.default](args = (%x, sum, 0), kwargs = {})
    %b : [num_users=1] = call_function[target=torch.ops.higher_order.auto_functionalized](args = (my.op.default,), kwargs = {target: %a})
    %c : [num_users=1] = call_function[target=operator.getitem](args = (%b, 1), kwargs = {})
    %d : [num_users=1] = call_function[target=torch.ops.higher_order.triton_kernel_wrapper_functional](args = (), kwargs = {kernel_idx: 3, grid: [(1, 1, 1)], kwargs: {from: %x, to: %c}, tensors_to_clone: [to]})
    %e : [num_users=1] = call_function[target=operator.getitem](args = (%d, to), kwargs = {})
    return (e,)
"""  # noqa: E501
        short = self.fxcc("compile", "-", "--emit", "graph", "--input", "x=f32[4]", input=text)
        self.assertEqual(
            self.calls(short),
            [
                "_c10d_functional.all_reduce(input=x, reduce_op='sum', group_name='0', "
                "group_size=None)",
                "my.op(target=b)",
                "triton.3(from=x, to=d, grid=((1, 1, 1)))",
            ],
        )

    def test_which_arguments_are_changed(self):
        """`w` is the wrapper's node, after which the copies are named."""
        for arguments, picked, expected in [
            ("input=a, out=empty_like(a)", 1, "input=a, out=w"),
            ("positions=x, query=a, key=b", 2, "positions=x, query=w, key=w"),
            ("kept=c, other=a", 1, "kept=c, other=w"),
            ("first=a, second=b, _mutates=['second']", 1, "first=a, second=w"),
        ]:
            with self.subTest(arguments):
                call = f"w = {WRAPPED}auto_functionalized(torch.ops.my.op.default, {arguments})"
                lines = ["a = exp(x)", "b = sin(x)", "c = cos(x)", call, f"y = w[{picked}]"]
                self.assertEqual(
                    self.calls(function(*lines, result="(y, c)")), [f"my.op({expected})"]
                )
        text = function(
            f"w = {WRAPPED}auto_functionalized(torch.ops.my.op.default, a=exp(x), b=sin(x))",
            "y = w[1]",
        )
        self.assertIn("guesses _mutates=['a']", self.attempt("compile", "-", input=text).stderr)

    def test_an_op_with_two_results_of_its_own(self):
        text = function(
            "a = slice(exp(x), 0, 0, 4, 2)",
            f"w = {WRAPPED}auto_functionalized(torch.ops.my.op.default, x=x, target=a)",
            'b: "f32[4]" = w[1]',
            'c: "f32[2][2]" = w[2]',
            result="(b, c)",
        )
        done = self.attempt("compile", "-", "--emit", "plan", input=text)
        self.assertEqual(done.stderr, "")
        self.assertIn("call my.op(x=x, target=w)", done.stdout)

    def test_a_cache_and_a_dead_product_are_changed_without_copies(self):
        text = function(
            "a = mm(x, x)",
            f"w = {WRAPPED}auto_functionalized(torch.ops.my.op.default, input=a, cache=cache)",
            "b = w[1]",
            "c = w[2]",
            "d = copy_(cache, c)",
            "y = mm(b, x)",
            head='x: "f32[64, 64]", cache: "f32[4096, 64]"',
        )
        report = self.explain(text)
        self.assertEqual((report["kernels"], report["workspace_bytes"]), ([], 64 * 64 * 4))

    def test_one_refusal_lists_every_cause(self):
        text = function(
            "a = torch.ops.aten.no_such_op.default(x)",
            "b = torch.ops.aten.nonzero.default(x)",
            "true_graph_0 = self.true_graph_0",
            f"c = {WRAPPED}cond(x, true_graph_0, true_graph_0, (x,))",
            f"d = {C10D}all_reduce.default(untyped, 'sum', '0')",
            'e: "c128[4]" = torch.ops.my.op.default(x)',
            "y = torch.ops.my.op.default(x)",
            head='x: "f32[4]", untyped',
        )
        causes = ["no_such_op", "'nonzero' gives", "cond' runs", "'untyped' has no type", "c128"]
        causes += ["'y' is the result"]
        for command, more in [("compile", []), ("run", ["collective op", "line 8"])]:
            errors = self.refuses(2, "", command, "-", input=text).stderr
            self.assertEqual(errors.count("error: "), len(causes + more), errors)
            for cause in causes + more:
                self.assertIn(cause, errors)


class StandIns(CommandTest):
    def test_they_must_be_asked_for(self):
        for command in ["run", "check", "bench"]:
            self.refuses(2, "'my.op' is a custom op.*--stand-in", command, "-", input=CUSTOM)

    def test_every_rank_holds_the_same_data(self):
        text = function(
            f"a = {C10D}all_reduce(x, 'sum', 'three')",
            f"b = {C10D}all_gather_into_tensor(slice(x, 0, 0, 4, 2), 3, 'three')",
            f"c = {C10D}reduce_scatter_tensor(x, 'product', 2, 'two')",
            f"d = {C10D}all_to_all_single(x, [1, 1], [1, 3], 'two')",
            f"e = {C10D}all_reduce(x, 'max', 'three')",
            f"f = {C10D}all_reduce_(x, 'sum', 'unknown')",
            result="(a, b, c, d, e)",
        )
        expected = [[3, 6, 9, 12], [1, 3] * 3, [1, 4], [1, 1], [1, 2, 3, 4], [2, 4, 6, 8]]
        for device in {"cpu", DEVICES[-1]} - {"emu"}:
            found = self.results(text, "--stand-in", device=device, x=("F32", [4], [1, 2, 3, 4]))
            self.assertEqual([values for _, _, values in found.values()], expected)

    def test_a_custom_op_yields_seeded_values(self):
        first = self.results(CUSTOM, "--stand-in", "--seed", 1)
        self.assertEqual(len(set(first["out0"][2])), 4)
        self.assertNotEqual(self.results(CUSTOM, "--stand-in", "--seed", 2), first)
        for device in DEVICES[1:]:
            self.assertEqual(self.results(CUSTOM, "--stand-in", "--seed", 1, device=device), first)
        done = self.attempt("check", "g.fx", "--stand-in")
        self.assertIn("agrees with the reference, both with stand-ins", done.stdout)
        self.assertIn("a stand-in runs for 'my.op'", done.stderr)

    def test_a_bundle_keeps_the_step(self):
        self.fxcc("compile", self.write("g.fx", CUSTOM), "--emit", "bundle", "-o", "b")
        self.refuses(2, "'my.op' is a custom op", "run", "b", env=MOCK_GPU)
        self.assertIn("out1: f32[4]", self.fxcc("run", "b", "--stand-in", env=MOCK_GPU))
        expected = self.fxcc("run", "g.fx", "--stand-in", "--device", "cpu")
        self.assertEqual(self.fxcc("run", "b", "--stand-in", "--device", DEVICES[-1]), expected)

    def test_bench_leaves_them_out(self):
        self.program = self.program if has_gpu() else STAND_IN
        report = json.loads(self.fxcc("bench", "-", "--stand-in", "--json", input=CUSTOM))
        self.assertEqual(report["bytes"], sum(kernel["bytes"] for kernel in report["kernels"]))
        table = self.fxcc("bench", "-", "--stand-in", input=CUSTOM)
        self.assertIn("(a stand-in, so not in the total)", table)


if __name__ == "__main__":
    unittest.main()
