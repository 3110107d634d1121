"""Graph text as people have it: logs, older forms, missing types, refusals and limits."""

import json
import resource
import struct
import unittest
from pathlib import Path

from command import NEGATE, CommandTest, decode

EXAMPLES = Path(__file__).parent.parent / "fuzz" / "graphs"
GLOG = "V0102 03:04:05.678000 42 fx.py:9] [0/0] [__aot_graphs] "


def example(name):
    return (EXAMPLES / f"{name}.txt").read_text()


def function(*lines, head='x: "f32[2]"', result="(y,)"):
    body = "".join(f"    {line}\n" for line in lines)
    return f"def forward(self, {head}):\n{body}    return {result}\n"


def logged(title, text):
    return "".join(f"{GLOG}{line}\n" for line in [f" ===== {title} =====", *text.splitlines()])


def npy(dtype, shape, data, order=False):
    header = repr({"descr": dtype, "fortran_order": order, "shape": shape}).encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data


def floats(*values):
    return ("F32", [len(values)], list(values))


LOG = (
    logged("__compiled_fn_1", function("y = torch.relu(x);  x = None"))
    + logged("Forward graph 0", function("y = torch.ops.aten.add.Tensor(x, 1)"))
    + logged("AFTER POST GRAD", function("y = torch.ops.aten.add.Tensor(x, 2)"))
    + logged("__compiled_fn_2", function("y = x.sum();  x = None"))
)


class Choosing(CommandTest):
    def test_the_default_is_the_last_aten_graph(self):
        self.assertEqual(self.results(LOG, x=floats(1, 2))["out0"], floats(3, 4))
        self.assertEqual(self.results(LOG, "--graph", 2, x=floats(1, 2))["out0"], floats(2, 3))
        self.assertIn("note: using graph 3 of 4", self.attempt("compile", "g.fx").stderr)
        self.refuses(2, "torch-level.*TORCH_LOGS=aot_graphs", "compile", "g.fx", "--graph", 1)
        self.refuses(2, "no graph 5", "compile", "g.fx", "--graph", 5)

    def test_list(self):
        rows = [row.split() for row in self.fxcc("list", "-", input=LOG).splitlines()[1:]]
        self.assertEqual(rows[0], ["1", "2", "torch", "3", "__compiled_fn_1"])
        self.assertEqual(rows[2], ["*", "3", "10", "aten", "3", "AFTER", "POST", "GRAD"])

    def test_a_graph_inside_a_string_is_no_graph(self):
        graph = function("y = torch.ops.aten.neg.default(x);  x = None")
        node = "%y : [num_users=1] = call_function[target=torch.ops.aten.neg.default](args = (%x,))"
        listed = self.fxcc("list", "-", input=LOG)
        for line in [
            "\t" + json.dumps(f"[key] gm: <lambda>()\n\n{graph}") + ",",
            GLOG + json.dumps({"it's": 'a "b', "graph": graph}),
            json.dumps({"graph": graph})[:-20],
            json.dumps({"line": graph.replace("\n", " ")}),
            json.dumps({"node": node}),
            repr([node]),
            repr(graph.encode()),
        ]:
            with self.subTest(line):
                self.assertEqual(self.fxcc("list", "-", input=f"{LOG}{line}\n"), listed)
        self.refuses(2, "inside a string", "compile", "-", input=json.dumps(graph))

    def test_quotes_in_a_prefix_hide_no_graph(self):
        lines = function("y = torch.ops.aten.neg.default(x)", head="x: 'f32[2]'").splitlines(True)
        for prefix in ["the model's graph: ", "['a', \"b\"] ", '" ']:
            with self.subTest(prefix):
                text = "".join(prefix + line for line in lines)
                self.assertEqual(self.results(text, x=floats(1, 2))["out0"], floats(-1, -2))

    def test_a_graph_that_is_cut_off_is_not_passed_over(self):
        cut = "".join(LOG.splitlines(True)[:11])
        self.refuses(2, "no `return`", "compile", "-", input=cut)

    def test_a_commented_graph_yields(self):
        old = function("y = torch.ops.aten.neg.default(x)").splitlines(True)
        text = function("y = torch.ops.aten.abs.default(x)") + "".join(f"# {x}" for x in old)
        self.assertEqual(self.results(text, x=floats(1, 2))["out0"], floats(1, 2))

    def test_the_short_form_is_not_passed_over_for_a_comment(self):
        text = "# " + function("y = torch.ops.aten.neg.default(x)").replace("\n", "\n# ")
        text += '\nNone = 1\na.n = 2\ndef forward(\n    x: "f32[a.n]",\n):\n    return x\n'
        self.assertEqual(self.results(text, x=floats(1, 2))["out0"], floats(1, 2))
        self.assertEqual(self.results(text)["out0"][1], [2])

    def test_subgraphs_are_not_the_default_even_without_indentation(self):
        def module(name, line):
            return f"class {name}(torch.nn.Module):\n{function(line)}\n".replace("    ", "")

        text = module("GraphModule", "y = self.part(x)") + module("part", "y = neg(x)")
        text += module("_orig_mod", "y = abs(x)")
        self.refuses(2, "calls a submodule", "compile", "-", input=text)
        self.assertEqual(self.results(text, "--graph", 2, x=floats(1, 2))["out0"], floats(-1, -2))

    def test_errors_point_into_the_log(self):
        text = logged("Forward graph 0", function("y = torch.ops.aten.add.Tensor(x, z)"))
        done = self.refuses(2, "'z' is not defined", "compile", "-", input=text)
        self.assertIn(f"<stdin>:3:{text.splitlines()[2].index('z)') + 1}:", done.stderr)


class Gaps(CommandTest):
    def short(self, text, *words):
        return self.fxcc("compile", "-", "--emit", "graph", *words, input=text)

    def test_unnamed_integers_are_tied_to_their_symbols(self):
        self.assertRegex(self.short(example("repro")), r'(?s)s0 = 6.*arg0_1: "Sym\(s0\)"')
        self.assertRegex(self.short(example("backward")), r'(?s)s0 = 5.*rows: "Sym\(s0\)"')

    def test_a_symbol_that_no_use_settles_is_asked_for(self):
        text = example("backward").replace("[rows, 4, 2]", "[-1, 4, 2]")
        self.refuses(2, "--dim s0=", "run", "-", "--device", "cpu", input=text)

    def test_older_forms(self):
        self.assertIn('b: "i64[4, 1][1, 1]"', self.short(example("old_repro")))
        found = self.results(example("old_export"), b=floats(*[1] * 8), x=floats(*range(8)))
        self.assertEqual(found["b"], floats(*range(1, 9)))

    def test_a_buffer_is_mutated_as_the_signature_says(self):
        found = self.results(example("export"), b_n=floats(*range(8)), x=("F32", [2, 8], [1] * 16))
        self.assertEqual(found["b_n"], floats(*range(2, 10)))

    def test_constants(self):
        text = "self.register_buffer('c', tensor([0.3333, 2.0000]))\n"
        text += function("c = self.c", 'd: "f32[]" = self.d', "y = torch.ops.aten.mul(c, d)")
        self.assertEqual(self.results(text, d=("F32", [], [2]))["out0"][2][1], 4)
        self.assertEqual(self.results(text, c=floats(3, 4), d=("F32", [], [2]))["out0"][2], [6, 8])
        warnings = self.attempt("compile", "g.fx").stderr
        self.assertRegex(warnings, "(?s)'c' is printed with four decimals.*values of .*'d'")

    def test_attributes_of_submodules_read_back(self):
        lines = ['w: "f32[2]" = getattr(self.layers, "0").weight', 'i: "f32[2]" = self.inf']
        short = self.short(function(*lines, "y = torch.ops.aten.add.Tensor(w, i)"))
        given = {"layers.0.weight": floats(1, 2), "self.inf": floats(3, 4)}
        self.assertEqual(self.results(short, **given)["out0"], floats(4, 6))
        text = example("percent").replace("%check", "%nan")
        self.refuses(2, "cannot be named 'nan'", "compile", "-", input=text)

    def test_types_come_from_flags(self):
        text = example("percent")
        self.refuses(2, "'x' has no type.*--input", "compile", "-", input=text)
        short = self.short(text, "--input", "x=bf16[s0, 768]", "--input", "n=Sym(s0)")
        self.assertIn('x: "bf16[s0, 768]"', short)
        self.refuses(2, "no such input", "compile", "-", "--input", "z=f32[2]", input=text)
        self.refuses(2, "cannot be read", "compile", "-", "--input", "x=f32[2,,]", input=text)

    def test_fragments(self):
        found = self.results(example("fragment"), a=("F16", [2, 8], [1] * 8 + [2] * 8))
        self.assertEqual(found, {"out0": ("F16", [2], [-12, -24])})
        text = example("fragment").replace("(%a, %full)", "(%view, %getitem)")
        self.refuses(2, "undefined: view, getitem", "compile", "-", input=text)
        given = ["--input", "view=f16[s2, 8]", "--input", "getitem=f16[s2, 1]"]
        self.assertIn("mul(view, getitem)", self.short(text, *given))

    def test_a_fragment_does_not_take_its_own_buffer_for_an_input(self):
        text = example("fragment").replace("return %sum_1", "return %a,%sum_1")
        self.refuses(2, "undefined: a", "compile", "-", input=text)

    def test_inductors_own_scatter(self):
        text = (
            "# %y : [num_users=1] = call_function[target=torch._inductor.fx_passes.post_grad."
            "scatter_upon_const_tensor](args = (), kwargs = {shape: [2, 2], background_val: 0, "
            "dtype: torch.float32, dim: 1, selector: %at, val: -1.0})"
        )
        self.assertEqual(self.results(text, at=("I64", [2, 1], [1, 0]))["out0"][2], [0, -1, -1, 0])

    def test_size_functions(self):
        sizes = "Max(1, n, 2), CeilToInt(IntTrueDiv(n, 4)), PythonMod(-n, 4), n/2, n << 1"
        text = function(head=f'y: "f32[{sizes}, CeilDiv(n, 5), floor(n/4)]"')
        self.assertEqual(self.results(text, "--dim", "n=6")["out0"][1], [6, 2, 2, 3, 12, 2, 1])

    def test_a_mask_with_a_value_for_each_entry(self):
        head = 'x: "f32[4]", m: "b8[4]", v: "f32[2]"'
        text = function("y = torch.ops.aten.index_put.default(x, [m], v)", head=head)
        for device in ["cpu", "emu"]:
            given = {"x": floats(1, 2, 3, 4), "m": ("BOOL", [4], [0, 1, 0, 1]), "v": floats(8, 9)}
            self.assertEqual(self.results(text, device=device, **given)["out0"][2], [1, 8, 3, 9])
            mask = self.write("m.npy", npy("|b1", (4,), bytes([1, 1, 0, 1])))
            words = ["run", "g.fx", "--device", device, "--input", f"m={mask}"]
            self.refuses(1, "exactly 2 true entries.* 3", *words)


class Stored(CommandTest):
    def test_graphs_that_the_first_release_printed_keep_their_meaning(self):
        tests = Path(__file__).parents[1]
        cases = {
            "text/repro_form": "",
            "ops/pooling_scatter": "--dim n=2",
            "library/attention": "--dim queries=5 --dim features=8",
            "kernels/sampler": "--dim batch=6 --dim words=50",
        }
        for case, sizes in cases.items():
            with self.subTest(case):
                source = tests / "golden" / "cases" / f"{case}.fx"
                results = []
                for graph in (source, tests / "stored" / f"v1_{source.name}"):
                    self.fxcc(
                        "run", graph, "--device", "cpu", "--seed", 7, "-o", "out", *sizes.split()
                    )
                    results.append((self.folder / "out").read_bytes())
                self.assertEqual(*results)


class Arrays(CommandTest):
    def negated(self, content):
        flags = ["--input", f"x={self.write('x.npy', content)}", "-o", "out", "--device", "cpu"]
        self.fxcc("run", "-", *flags, input=NEGATE)
        return decode((self.folder / "out").read_bytes())["out0"][2]

    def test_orders(self):
        expected = [-1, -2, -3, -4, -5, -6]
        self.assertEqual(
            self.negated(npy("<f4", (2, 3), struct.pack("<6f", *range(1, 7)))), expected
        )
        columns = struct.pack(">6f", 1, 4, 2, 5, 3, 6)
        self.assertEqual(self.negated(npy(">f4", (2, 3), columns, True)), expected)

    def test_bad_files(self):
        for cause, content in {
            "not a .npy file": b"PK\x03\x04" + bytes(20),
            "holds 23 bytes": npy("<f4", (2, 3), bytes(23)),
            "cannot read from .npy": npy("|O", (2, 3), bytes(48)),
            "lacks a dtype": npy("<f4", (2**62, 4), b""),
            "declares f32": npy("<f8", (2, 3), bytes(48)),
            "has the shape": npy("<f4", (3, 2), bytes(24)),
        }.items():
            with self.subTest(cause):
                flags = ["--input", f"x={self.write('x.npy', content)}", "--device", "cpu"]
                self.refuses(2, cause, "run", "-", *flags, "-o", "out", input=NEGATE)


def module(name, *parts):
    lines = "".join(parts).splitlines(keepends=True)
    return f"class {name}(torch.nn.Module):\n" + "".join(f"    {line}" for line in lines)


def calling(caller, *arguments, part="part", then="y = r[0]", **keywords):
    call = f"r = torch.ops.higher_order.{caller}({', '.join(arguments)})"
    return function(f"body = self.{part}", call, then, **keywords)


class Subgraphs(CommandTest):
    INVOKE = ("invoke_subgraph", "body", "'name'", "x")

    def test_each_call_reaches_its_own_child(self):
        """The inner class has the name of its parent's sibling, and every graph has x, r and y."""
        inner = module("part", function("y = torch.ops.aten.mul.Tensor(x, 10)"))
        region = calling("wrap_with_set_grad_enabled", "False", "body", "x", then="y = r[0] + x")
        outer = function(
            "a = self.first",
            "r = torch.ops.higher_order.invoke_subgraph(a, 'a', x)",
            "y = r[0]",
            "b = self.part",
            "s = torch.ops.higher_order.invoke_subgraph(b, 'b', (y,))",
            "t = torch.ops.higher_order.invoke_subgraph(a, 'a', s[0])",
            result="(y, t[0])",
        )
        sibling = module("part", function("y = torch.ops.aten.sub.Tensor(x, x.size(0))"))
        text = module("GraphModule", outer, module("first", region, inner), sibling)
        expected = {"out0": floats(11, 22), "out1": floats(99, 220)}
        self.assertEqual(self.results(text, x=floats(1, 2)), expected)
        printed = self.fxcc("compile", "g.fx", "--emit", "graph")
        self.assertEqual(self.results(printed, x=floats(1, 2)), expected)

    def test_a_repro_keeps_the_constants_of_each_class_apart(self):
        def init(*values):
            return f"def __init__(self):\n    self.register_buffer('c', tensor({list(values)}))\n"

        scaled = "torch.ops.quantized_decomposed.dequantize_per_token(x, c, None, 0, 9, torch.int8"
        part = function("c = self.c", f"y = {scaled}, torch.float32)")
        root = calling(*self.INVOKE, then="c = self.c;  y = torch.ops.aten.add.Tensor(r[0], c)")
        text = module("part_0", init(2, 3), part)
        text += module("Repro", init(10, 20), "    self.part = part_0()\n", root)
        self.assertEqual(self.results(text, x=floats(1, 2))["out0"], floats(12, 26))

    def test_autocast_rounds_the_factors_until_it_is_turned_off(self):
        def region(enabled, dtype):
            settings = "'cuda'", "torch.bfloat16", enabled, "False", "body", "x"
            line = f'y: "{dtype}[]" = torch.ops.aten.matmul.default(x, x)'
            return calling("wrap_with_autocast", *settings), module("part", function(line))

        x = floats(1 + 2**-10, 0)
        root, part = region("True", "bf16")
        root = root.replace("r[0]", "to(r[0], torch.float32)")
        self.assertEqual(self.results(module("GraphModule", root, part), x=x)["out0"][2], [1])
        text = module("GraphModule", root, module("part", *region("False", "f32")))
        self.assertEqual(self.results(text, x=x)["out0"][2], [(1 + 2**-10) ** 2])

    def test_faults_are_named(self):
        root, part = calling(*self.INVOKE), function("y = torch.ops.aten.neg.default(x)")
        many = module("part", part)
        for _ in range(20):
            again = "s = torch.ops.higher_order.invoke_subgraph(body, 'name', x);  y = s[0]"
            many = module("part", calling(*self.INVOKE, then=again), many)
        for cause, text in {
            "does not hold the subgraph": root,
            "passes 2 operands": calling(*self.INVOKE, "x") + module("part", part),
            "limit of 250000 nodes": root + many,
        }.items():
            with self.subTest(cause):
                self.refuses(2, cause, "compile", "-", input=module("GraphModule", text))


class Assertions(CommandTest):
    def exported(self, result):
        body = function(
            "mask = torch.ops.aten.gt.Scalar(x, 0)",
            'picked: "f32[u0]" = torch.ops.aten.index.Tensor(x, [mask])',
            "count = torch.ops.aten.sym_size.int(picked, 0)",
            "top = torch.ops.aten.item.default(torch.ops.aten.max.default(x))",
            "fits = count <= top",
            "check = torch.ops.aten._assert_scalar.default(fits, 'too many')",
            "y = torch.ops.aten.mul.Tensor(x, mask)",
            result=result,
        )
        return f"ExportedProgram:\n{module('GraphModule', body)}Graph signature:\n"

    def test_those_about_data_are_left_out_with_a_warning(self):
        self.assertEqual(self.results(self.exported("(y,)"), x=floats(3, -1))["out0"], floats(3, 0))
        warnings = self.attempt("compile", "g.fx").stderr
        self.assertEqual(warnings.count("warning: this serves an assertion about the data"), 1)

    def test_a_result_that_needs_the_data_is_refused(self):
        self.refuses(2, "data-dependent", "compile", "-", input=self.exported("(y, count)"))


class Refusals(CommandTest):
    def test_each_names_its_cause(self):
        for cause, text in {
            "subgraph": function("y = torch.ops.higher_order.cond(x, a, b, (x,))"),
            "data-dependent": function("y = torch.ops.aten.nonzero.default(x)"),
            "torch-level": function("y = x.where(x, x)"),
            "Triton code but no graph": "@triton.jit\ndef kernel(x):\n    pass\n",
            "print_tabular": "opcode  name\ncall_function  add\n",
            "binary file": "\x7fELF\0\0\x08\x08\0\0",
        }.items():
            with self.subTest(cause):
                self.refuses(2, cause, "compile", "-", input=text)

    def test_text_from_the_graph_is_never_code(self):
        text = function(
            "_assert_scalar(True, '*/ INJECTED();')",
            "threadIdx = add(int, 1)  # INJECTED",
            head='int: "f32[blockIdx]", x: "f32[2]"',
            result="(threadIdx,)",
        )
        self.assertNotIn("INJECTED", self.fxcc("compile", self.write("INJECTED.fx", text)))
        found = self.results(text, device="emu", int=floats(1, 2))
        self.assertEqual(found["out0"], floats(2, 3))


def within(megabytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))

    return limit


class Limits(CommandTest):
    def limited(self, megabytes):
        """A sanitizer reserves more addresses than any limit allows."""
        is_sanitized = b"__asan_init" in Path(self.program).read_bytes()
        return {} if is_sanitized else {"preexec_fn": within(megabytes)}

    def test_beyond_them(self):
        many = range(300)
        for cause, text in {
            "250000 nodes": function(*["y = neg(x)"] * 260000),
            "operands and brackets": function(*["y = [" + "1," * 500000 + "]"] * 21),
            "4 MB": function("y = [" + "1," * 2200000 + "]"),
            "1000 characters": function("y = " + "x" * 1001),
            "20000 inputs": function(head=",".join(f"x{i}" for i in range(20001))),
            "256 size symbols": function(head=",".join(f'x{i}: "f32[s{i}]"' for i in many)),
            "16 dimensions": function(head=f'y: "f32{[1] * 17}"'),
            "100 deep": function("y = " + "[" * 200 + "x" + "]" * 200),
            "overflows": function("y = 3", *["y = y * y"] * 64),
            "2000 parts": function(*["y = y + y * y"] * 64, head='n: "Sym(n)"').replace(
                "y = y + y * y", "y = n / 3", 1
            ),
            "list of lists": function("y = x", *["y = [y, y]"] * 64),
        }.items():
            with self.subTest(cause):
                self.refuses(2, cause, "compile", "-", input=text, **self.limited(500))
        self.refuses(2, "256 MB", "compile", "/dev/zero", **self.limited(700))

    def test_long_and_shared_graphs_compile(self):
        steps = ["y = sin(y)", "y = add(y, 1.5)", "y = mul(y, x)", "y = tanh(y)"]
        text = function("y = x", *steps * 25000)
        self.fxcc("compile", "-", "-o", "long.cu", input=text, **self.limited(3000))
        text = function("y = x", *["y = y + y"] * 64)
        found = self.results(text, device="emu", x=floats(1, -3))
        self.assertEqual(found["out0"], floats(2.0**64, -3 * 2.0**64))


if __name__ == "__main__":
    unittest.main()
