"""fxcc compile and fxcc explain, neither of which needs a GPU."""

import json
import re
import unittest

from command import NO_GPU, SOFTMAX, CommandTest

# The second sum needs all of the first, and there is too much for one block to hold.
TWO_SUMS = """def forward(x: "f32[4096, 4096]"):
    columns = sum(x, [0], True)
    rows = sum(mul(x, columns), [1])
    return (rows,)
"""


class Inspect(CommandTest):
    def setUp(self):
        super().setUp()
        self.environment |= NO_GPU
        self.write("g.fx", SOFTMAX)

    def emit(self, form, *words):
        return self.fxcc("compile", "g.fx", "--emit", form, *words)

    def explain(self, *words):
        return json.loads(self.fxcc("explain", "g.fx", "--json", *words))

    def test_the_short_form_reads_back(self):
        text = self.emit("graph")
        self.assertIn("amax(x, [-1], True)", text)
        self.assertEqual(self.fxcc("compile", "-", "--emit", "graph", input=text), text)

    def test_a_write_into_a_cache_moves_only_what_it_writes(self):
        inputs = 'cache: "bf16[8, 4096, 128]", new: "bf16[8, 4, 128]", at: "i64[]"'
        for update in [
            "index_put_(cache, [None, add(iota(4), at)], new)",
            "copy_(cache, index_copy(cache, 1, add(at, iota(4)), new))",
            "copy_(cache, slice_scatter(cache, new, 1, 100, 104))",
            "add_(slice(cache, 1, 100, 104), new)",
        ]:
            self.write("g.fx", f"def forward({inputs}):\n    y = {update}\n    return (y,)\n")
            report = self.explain()
            self.assertEqual((len(report["kernels"]), report["workspace_bytes"]), (1, 0), update)
            self.assertLessEqual(report["bytes"], 3 * 8192 + 8, update)

    def test_a_library_call_reads_the_state_of_a_cache_that_it_was_given(self):
        graph = """def forward(cache: "f32[16, 16]", new: "f32[16]", w: "f32[16, 16]"):
    before = clone(cache)
    _row = copy_(select(cache, 0, 3), new)
    return (mm(before, w), mm(cache, w))
"""
        self.write("g.fx", graph)
        reads = [line.split()[1] for line in self.emit("plan").splitlines() if " reads " in line]
        self.assertEqual(reads, ["before:", "w:", "cache:", "w:"])

    def nodes_of_kernels(self, graph):
        self.write("g.fx", graph)
        comments = re.findall(r"// Nodes: (.*?)// Schedule", self.emit("cuda"), re.DOTALL)
        return [re.findall(r"\w+", comment) for comment in comments]

    def test_a_kernel_lists_the_nodes_that_it_computes(self):
        inputs = (
            'x: "f16[16, 2048]", gain: "f16[2048]", table: "i8[9000, 2048]", scale: "f16[9000]"'
        )
        graph = f"""def forward({inputs}):
    unit = rms_norm(x, [2048], gain)
    column = unsqueeze(scale, 1)
    weights = mul(table, column)
    scores = sum(mul(convert_element_type(unsqueeze(unit, 1), torch.float32), weights), [2])
    gate = sigmoid(scores)
    return (gate,)
"""
        first, second = self.nodes_of_kernels(graph)
        self.assertEqual(first, ["unit", "scores"])  # the conversion is part of that line
        self.assertEqual({*second} - {"unit"}, {"column", "weights", "scores", "gate"})

    def test_candidates_are_ranked_by_their_estimates(self):
        self.write("g.fx", 'def forward(x: "bf16[9000, 768]"):\n    return sum(x, [0])\n')
        parts = []
        for schedule in "auto", "rank=1", "rank=2", "rank=9", "rank=1000":
            report = json.loads(self.fxcc("explain", "g.fx", "--json", "--schedule", schedule))
            parts += report["kernels"][0]["parts"]
        self.assertEqual(parts[0], parts[1])
        self.assertEqual(len({part["schedule"] for part in parts}), 4)
        totals = [part["estimate"].pop("total") for part in parts]
        self.assertEqual(totals, sorted(totals))
        terms = parts[0]["estimate"].pop("terms")
        self.assertAlmostEqual(sum(terms.values()), sum(parts[0]["estimate"].values()), 3)

    def test_values_are_named_after_their_nodes(self):
        graph = """def forward(x: "f32[64, 512]", Gain: "f32[512]"):
    squares = mul(x, x)
    total = sum(squares, [1], True)
    normed = div(squares, sqrt(total))
    inner = mul(normed, Gain)
    return (inner,)
"""
        self.write("g.fx", graph)
        kernel = self.emit("cuda").split("= Kernels =")[1]
        for text in ("> x", "> gain", "float squares =", "Sum<float> total ="):
            self.assertIn(text, kernel)
        for name in ("normed_sqrt", "normed", "inner_v2"):
            self.assertIn(f"const float {name} =", kernel)

    def test_each_half_of_a_concatenation_lists_its_own_nodes(self):
        graph = """def forward(a: "f32[4096, 2048]", b: "f32[3072, 2048]"):
    left = tan(asinh(erfc(a)))
    right = atan(acosh(sinh(b)))
    both = cat([mul(left, 2), mul(right, 3)])
    return (sin(both),)
"""
        sides = [{"left", "right"} & {*nodes} for nodes in self.nodes_of_kernels(graph)]
        self.assertEqual(sides, [{"left"}, {"right"}])

    def test_each_layer_of_a_stack_is_listed_a_bounded_number_of_times(self):
        lines = ['def forward(x0: "bf16[4, 512, 256]", w: "bf16[256, 256]", b: "bf16[256]"):']
        for i in range(60):
            lines += [f"    n{i} = layer_norm(x{i}, [256], b, b)", f"    p{i} = linear(n{i}, w, b)"]
            lines += [f"    q{i} = view(p{i}, [sym_size(n{i}, 0), 512, 256])"]
            lines += [f"    x{i + 1} = add(x{i}, q{i})"]
        kernels = self.nodes_of_kernels("\n".join([*lines, "    return (x60,)"]))
        self.assertLessEqual(max(map(len, kernels)), 10)

    def test_tiles_leave_room_for_the_tables_of_reductions(self):
        inputs = [f'{x}: "f32[128, 65536]"' for x in "ab"] + [
            f'{x}: "f32[65536, 128]"' for x in "cd"
        ]
        statistics = ", ".join(f"var_mean(add(y, {n}), [0])" for n in range(1, 5))
        body = f"    y = add(mul(a, t(c)), mul(b, t(d)))\n    return ({statistics})\n"
        self.write("g.fx", f"def forward({', '.join(inputs)}):\n{body}")
        for schedule in ["", "vector=4 outer=32 inner=8 unroll=4", "inner=32 outer=16"]:
            kernels = self.explain("--arch", "sm_75", "--schedule", schedule)["kernels"]
            self.assertLessEqual(max(k["shared_bytes"] for k in kernels), 64 << 10, schedule)

    def test_a_bad_schedule_is_refused_though_no_kernel_would_use_it(self):
        self.write("g.fx", 'def forward(a: "f32[64, 64]"):\n    return (mm(a, a),)\n')
        self.refuses(2, "no 'bogus=1'", "explain", "g.fx", "--schedule", "bogus=1")
        self.refuses(2, "from 0 to 16", "run", "g.fx", "--device", "cpu", "--schedule", "vector=x")

    def test_indices_past_32_bits(self):
        self.write("g.fx", 'def forward(x: "u8[rows, 50000]"):\n    return (flip(x, [0]),)\n')
        self.assertNotIn("long long", self.emit("cuda", "--dim", "rows=200").split("__global__")[1])
        self.assertIn("long long", self.emit("cuda", "--dim", "rows=50000").split("__global__")[1])

    def test_each_stage(self):
        self.assertTrue(self.emit("ir").startswith("# after lower_graph\n"))
        self.assertTrue(self.emit("ir").endswith(self.emit("plan")))
        self.assertEqual(self.fxcc("compile", "g.fx"), self.emit("cuda"))
        self.assertEqual(self.emit("cuda").count("__global__"), 1)
        self.assertNotIn("#include", self.emit("cuda"))
        ptx = self.emit("ptx", "--arch", "sm_80")
        self.assertIn(".target sm_80", ptx)
        self.assertNotIn("\0", ptx)
        self.assertEqual(self.emit("cubin", "-o", "out"), "")
        self.assertEqual(self.listing()["out"][:4], b"\x7fELF")

    def test_a_bad_graph_leaves_no_file(self):
        self.write("g.fx", SOFTMAX.replace("exp", "frobnicate"))
        self.refuses(2, "frobnicate", "compile", "g.fx", "--emit", "ir", "-o", "out")
        self.assertEqual(self.refuses(2, "frobnicate", "explain", "g.fx", "--json").stdout, "")

    def test_warnings_go_to_standard_error(self):
        graph = 'def forward(x: "f32[2, 3]"):\n    y: "f32[3, 2][2, 1]" = permute(x, [1, 0])\n'
        self.write("g.fx", graph + "    return y\n")
        for words in (["compile"], ["explain"], ["run", "--device", "cpu"]):
            done = self.attempt(*words, "g.fx")
            self.assertEqual((done.returncode, done.stderr.count("warning: 'y'")), (0, 1))

    def test_explain_as_json(self):
        report = self.explain("--dim", "rows=1000")
        (kernel,) = report["kernels"]
        self.assertEqual((report["library_calls"], report["workspace_bytes"]), ([], 0))
        self.assertEqual(kernel["bytes"], 2 * 1000 * 64 * 4)
        self.assertIn(kernel["name"] + "(", self.emit("cuda", "--dim", "rows=1000"))
        self.assertGreaterEqual(kernel["blocks"] * kernel["threads"], 1000)
        self.assertNotIn("registers", kernel)
        (part,) = kernel["parts"]
        self.assertTrue(part["schedule"].startswith("row "))
        lines = [(node["name"], node["line"]) for node in part["nodes"]]
        self.assertEqual(lines, [("top", 2), ("e", 3), ("y", 4)])
        (rows,) = report["symbols"]
        self.assertTrue(rows["lowest"] <= rows["value"] == 1000 <= rows["highest"])

    def test_the_target_and_an_unsettled_size(self):
        report = self.explain("--arch", "sm_80", "--multiprocessors", 3, "--registers")
        self.assertEqual((report["arch"], report["multiprocessors"]), ("sm_80", 3))
        self.assertEqual(report["symbols"][0]["value"], 128)
        self.assertIn(report["kernels"][0]["registers"], range(8, 256))

    def test_a_printed_schedule_can_be_forced(self):
        forced = self.explain("--schedule", "row vector=1")["kernels"][0]["parts"][0]["schedule"]
        self.assertIn("vector=1 ", forced)
        again = self.explain("--schedule", forced)["kernels"][0]["parts"][0]["schedule"]
        self.assertEqual(again, forced)

    def test_boundaries(self):
        self.write("g.fx", TWO_SUMS)
        report, text = self.explain(), self.fxcc("explain", "g.fx")
        self.assertGreater(len(report["kernels"]), 1)
        self.assertGreaterEqual(report["workspace_bytes"], 4096 * 4)
        self.assertIn({"name": "columns", "line": 2}, [b["from"] for b in report["boundaries"]])
        for boundary in report["boundaries"]:
            self.assertIn(f": {boundary['reason']}\n", text)
        for kernel in report["kernels"]:
            self.assertIn(f"\nkernel {kernel['name']}\n", text)
        self.assertIn("    2  columns = sum(x, [0], True)\n", text)


if __name__ == "__main__":
    unittest.main()
