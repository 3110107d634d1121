"""fxcc run: values in, values out, and what it says when it cannot."""

import statistics
import struct
import unittest

from command import CODES, NEGATE, NO_GPU, CommandTest, encode, file_bytes, has_gpu

SIX = [1, 2, 3, 4, 5, 6]
SHARED = """def forward(a: "i32[3]" = storage(1, 0), b: "i32[3]" = storage(1, 2)):
    return (add(a, b),)
"""
DRAW = """def forward(x: "f32[4]"):
    return (x, inductor_random([4], inductor_lookup_seed(inductor_seeds(1), 0), 'rand'))
"""


class RandomIndices(CommandTest):
    def drawn(self, parameters, *lines):
        """The distinct values of the input `i`, on which the graph ran without a bad index."""
        body = "".join(f"    {line}\n" for line in lines)
        found = self.results(f"def forward({parameters}):\n{body}    return (clone(i), y)\n")
        return sorted(set(found["out0"][2]))

    def test_the_smallest_table_decides(self):
        inputs = 'i: "i64[400]", a: "f32[9, 2]", b: "f32[5, 2]"'
        drawn = self.drawn(inputs, "y = add(embedding(a, i), index(b, [i]))")
        self.assertEqual(drawn, [0, 1, 2, 3, 4])

    def test_a_table_of_one_row(self):
        self.assertEqual(self.drawn('i: "i32[50]", a: "f32[1, 2]"', "y = embedding(a, i)"), [0])

    def test_through_casts_and_offsets(self):
        index = "sub(mul(convert_element_type(i, torch.int64), 2), 6)"
        drawn = self.drawn('i: "i8[400]", a: "f32[7, 2]"', f"y = embedding(a, {index})")
        self.assertEqual(drawn, [3, 4, 5, 6])

    def test_through_an_ignored_label(self):
        lines = "kept = where(ne(i, -100), i, 0)", "y = gather(a, 1, unsqueeze(kept, 1))"
        self.assertEqual(self.drawn('i: "i64[400]", a: "f32[400, 4]"', *lines), [0, 1, 2, 3])

    def test_through_shifted_labels(self):
        lines = (
            "next = slice(constant_pad_nd(i, [0, 1], -100), 0, 1)",
            "y = gather(a, 1, unsqueeze(where(ne(next, -100), next, 0), 1))",
        )
        self.assertEqual(self.drawn('i: "i64[400]", a: "f32[400, 4]"', *lines), [0, 1, 2, 3])

    def test_two_inputs_share_the_room(self):
        inputs = 'i: "i64[400]", j: "i64[400]", a: "f32[7, 2]"'
        self.assertEqual(self.drawn(inputs, "y = embedding(a, add(i, j))"), [0, 1, 2, 3])

    def test_pooling_offsets(self):
        for padding, side, valid in ((0, 9, list(range(9))), (1, 8, [4, 5])):
            window = f"[3, 3], [{side}, {side}], [2, 2], [{padding}, {padding}], [1, 1]"
            drawn = self.drawn(
                'i: "i8[30, 4, 4]", g: "f32[30, 16]"',
                f"at = view(_low_memory_max_pool_offsets_to_indices(i, {window}), [30, 16])",
                f"y = scatter_add(full([30, {side * side}], 0.0), 1, at, g)",
            )
            self.assertEqual(drawn, valid)

    def test_an_input_that_no_value_spoils(self):
        inputs = 'i: "i64[400]", a: "f32[7, 2]"'
        self.assertEqual(self.drawn(inputs, "y = embedding(a, remainder(i, 7))"), [0, 1])


class Values(CommandTest):
    def test_the_inputs_settle_the_sizes(self):
        for device in ["cpu", "emu", *(["cuda"] if has_gpu() else [])]:
            found = self.results(NEGATE, device=device, x=("F32", [2, 3], SIX))
            self.assertEqual(found, {"out0": ("F32", [2, 3], [-1, -2, -3, -4, -5, -6])})

    def test_values_are_logical_whatever_the_strides(self):
        graph = """def forward(x: "f32[2, 3][1, 4]"):
    return (neg(x), permute(x, [1, 0]), as_strided(x, [2], [1], 4))
"""
        found = self.results(graph, x=("F32", [2, 3], SIX))
        self.assertEqual(found["out0"][2], [-1, -2, -3, -4, -5, -6])
        self.assertEqual(found["out1"], ("F32", [3, 2], [1, 4, 2, 5, 3, 6]))
        self.assertEqual(found["out2"][2], [2, 5])

    def test_inputs_that_share_a_storage(self):
        found = self.results(SHARED, a=("I32", [3], [1, 2, 3]), b=("I32", [3], [3, 40, 50]))
        self.assertEqual(found["out0"][2], [4, 42, 53])
        self.assertEqual(self.results(SHARED, b=("I32", [3], [3, 40, 50]))["out0"][2][2], 53)

    def test_values_that_share_an_address_must_agree(self):
        self.write("in", encode(a=("I32", [3], [1, 2, 3]), b=("I32", [3], [4, 5, 6])))
        words = ["run", "-", "--device", "cpu", "--inputs", "in", "-o", "out"]
        self.refuses(2, "'a' share memory", *words, input=SHARED)

    def test_positions_numbers_and_mutated_inputs(self):
        graph = """def forward(n: "Sym(s0)", x: "i8[s0]", y: "f64[]"):
    c = copy_(x, neg(x))
    return (None, n, gt(x, 0), y)
"""
        given = {"n": ("I64", [], [3]), "x": ("I8", [3], [1, -2, 3]), "y": ("F64", [], [0.1])}
        wanted = {
            "out1": ("I64", [], [3]),
            "out2": ("BOOL", [3], [0, 1, 0]),
            "out3": ("F64", [], [0.1]),
            "x": ("I8", [3], [-1, 2, -3]),
        }
        self.assertEqual(self.results(graph, **given), wanted)
        self.assertEqual(
            self.fxcc("run", "g.fx", "--device", "cpu", "--inputs", "in"),
            "out0 = None\nout1 = 3\nout2: b8[3] = [False, True, False]\nout3: f64[] = 0.1\n"
            "x: i8[3] = [-1, 2, -3]\n",
        )
        self.assertEqual(self.results(graph, "--dim", "n=5")["out1"][2], [5])

    def test_it_prints_the_first_values_exactly(self):
        self.write("in", encode(x=("I64", [9], [2**63 - 1, *range(8)])))
        graph = 'def forward(x: "i64[9]"):\n    return x\n'
        text = self.fxcc("run", "-", "--device", "cpu", "--inputs", "in", input=graph)
        self.assertEqual(text, "out0: i64[9] = [9223372036854775807, 0, 1, 2, 3, 4, 5, 6, ...]\n")

    def test_empty_tensors(self):
        self.assertEqual(self.results(NEGATE, x=("F32", [0, 3], [])), {"out0": ("F32", [0, 3], [])})

    def test_any_byte_but_zero_is_true(self):
        graph = 'def forward(x: "b8[3]"):\n    return x\n'
        self.assertEqual(self.results(graph, x=("BOOL", [3], [0, 2, 255]))["out0"][2], [0, 1, 1])

    def test_the_seed(self):
        first = self.results(DRAW, "--seed", 7)
        self.assertEqual(self.results(DRAW, "--seed", 7), first)
        other = self.results(DRAW, "--seed", 8)
        self.assertTrue(all(other[name] != first[name] for name in first))
        self.assertNotEqual(self.results(DRAW)["out1"], self.results(DRAW)["out1"])
        self.assertEqual(self.results(DRAW, "--seed", -1), self.results(DRAW, "--seed", 2**64 - 1))

    def test_random_inputs(self):
        graph = """def forward(a: "f32[20000]", b: "f16[20000]", c: "f32[20000]", d: "i32[99]"):
    return (a, b, c, d)
"""
        found = self.results(graph)
        for name in ("out0", "out1"):
            self.assertAlmostEqual(statistics.fmean(found[name][2]), 0, delta=0.05)
            self.assertAlmostEqual(statistics.pstdev(found[name][2]), 1, delta=0.05)
        self.assertNotEqual(found["out0"], found["out2"])
        self.assertEqual(set(found["out3"][2]), {0, 1})


class Errors(CommandTest):
    def refuses_graph(self, graph, cause, *words):
        words = ["run", self.write("g.fx", graph), "--device", "cpu", "-o", "out", *words]
        return self.refuses(2, cause, *words).stderr

    def test_a_syntax_error(self):
        message = self.refuses_graph(NEGATE.replace("neg(x)", "neg(x]"), "']'")
        heading, line, caret = message.splitlines()
        self.assertTrue(heading.startswith("g.fx:2:14: error: "), heading)
        self.assertEqual(line[caret.index("^")], "]")

    def test_an_unknown_op(self):
        self.refuses_graph(NEGATE.replace("neg", "frobnicate"), "'frobnicate'", "--dim", "rows=2")

    def test_mismatched_shapes(self):
        graph = 'def forward(x: "f32[4, 8]", y: "f32[4, 7]"):\n    return add(x, y)\n'
        self.refuses_graph(graph, r"\b8\b.*\b7\b")

    def test_inputs_that_do_not_fit(self):
        for cause, tensors in {
            "'x' is f16, but the graph declares f32": {"x": ("F16", [2, 3], SIX)},
            "'x' has 1 dimensions": {"x": ("F32", [6], SIX)},
            r"'x' has the shape \[3, 2\]": {"x": ("F32", [3, 2], SIX)},
            "holds 'X', but the graph takes x": {"X": ("F32", [2, 3], SIX)},
        }.items():
            with self.subTest(cause):
                self.refuses_graph(NEGATE, cause, "--inputs", self.write("in", encode(**tensors)))

    def test_an_index_out_of_range(self):
        graph = 'def forward(w: "f32[4, 2]", i: "i64[1]"):\n    e = embedding(w, i)\n    return e\n'
        self.write("in", encode(i=("I64", [1], [4])))
        words = ["run", "-", "--device", "cpu", "--inputs", "in", "-o", "out"]
        self.refuses(1, "'e' met the index 4", *words, input=graph)

    def test_sizes_whose_bytes_overflow(self):
        for parameter, result in [
            ("f64[n]", "select(x, 0, 999999)"),
            ("f64[2][n]", "neg(x)"),
            ("f64[1]", f"full([{2**61 + 1}], 1.0, dtype=torch.float64)"),
            ("f64[n][0]", "x"),
        ]:
            graph = f'n = {2**61 + 1}\ndef forward(x: "{parameter}"):\n    return {result}\n'
            with self.subTest(graph):
                self.refuses(1, "would hold", "run", "-", "--device", "cpu", input=graph)

    def test_no_gpu(self):
        words = ["run", self.write("g.fx", NEGATE), "--dim", "rows=1", "-o", "out"]
        self.refuses(1, "NVIDIA driver", *words, "--device", "cuda", env=NO_GPU)
        done = self.attempt(*words, env=NO_GPU)
        self.assertEqual(done.returncode, 0)
        self.assertRegex(done.stderr, "^note: using --device cpu, .*NVIDIA driver.*\n$")

    def test_no_nvrtc(self):
        missing = {"FXCC_NVRTC": "/nonexistent/libnvrtc.so"}
        words = [self.write("g.fx", NEGATE), "--dim", "rows=1", "-o", "out"]
        self.refuses(1, "NVRTC was not found", "compile", *words, "--emit", "cubin", env=missing)
        if has_gpu():
            self.refuses(1, "NVRTC was not found", "run", *words, env=missing)


class Bits(CommandTest):
    def test_every_pattern_of_a_narrow_input_survives_a_view_as_integers(self):
        payload = bytes(range(256)) + b"\x81\x7f\x01\xfc\xc1\xff\x01\x7e"
        kinds = {"f8e4m3fn": "F8_E4M3", "f8e5m2": "F8_E5M2", "f16": "F16", "bf16": "BF16"}
        header, parameters = {}, []
        for at, (dtype, code) in enumerate(kinds.items()):
            count, start = len(payload) // (1 if "f8" in dtype else 2), at * len(payload)
            span = [start, start + len(payload)]
            header[f"x{at}"] = {"dtype": code, "shape": [count], "data_offsets": span}
            parameters.append(f'x{at}: "{dtype}[{count}]"')
        views = ", ".join(
            f"view({name}, torch.int{8 if 'F8' in entry['dtype'] else 16})"
            for name, entry in header.items()
        )
        graph = f"def forward({', '.join(parameters)}):\n    return ({views})\n"
        inputs = self.write("bits", file_bytes(header, payload * len(kinds)))
        for device in "cpu", "emu":
            for code, _, values in self.results(graph, "--inputs", inputs, device=device).values():
                self.assertEqual(struct.pack(f"<{len(values)}{CODES[code]}", *values), payload)


if __name__ == "__main__":
    unittest.main()
