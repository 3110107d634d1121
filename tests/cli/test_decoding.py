"""Decoding steps: generated products and attention, their plans and their machine code."""

import json
import math
import random
import re
import struct
import unittest
from dataclasses import replace

from command import CommandTest, encode
from decoder import Decoder

# Float16 keeps the rounding of a whole layer well inside the tolerance of one op.
SMALL = Decoder(dtype="f16")
ODD = replace(SMALL, context=77, vocabulary=53, width=120, hidden=202, head=40, groups=1)
LARGE = Decoder(context=1024, layers=2, vocabulary=32000, width=2048, hidden=8192, groups=8)


class Values(CommandTest):
    def agrees(self, model, *words, position=None):
        """Small gains keep the scores near one, so that every key counts."""
        text, draws = model.text(), random.Random(1)
        gain = model.width**-0.5 / {"i8": 70, "i4": 4}.get(model.weights, 1)
        given = {"position": ("I64", [1], [position or model.context - 3])}
        for name in re.findall(r"(g_\w+):", text):
            given[name] = (model.dtype.upper(), [model.width], [gain] * model.width)
        for name, bits, sizes in re.findall(r'(w_\w+): "i(\d+)(\[.*?\])', text):
            shape, half = json.loads(sizes), 2 ** (int(bits) - 1)
            values = [draws.randrange(-half, half) for _ in range(math.prod(shape))]
            given[name] = (f"I{bits}", shape, values)
        graph, inputs = self.write("g.fx", text), self.write("in", encode(**given))
        self.fxcc("check", graph, "--device", "emu", "--inputs", inputs, *words)
        return json.loads(self.fxcc("explain", graph, "--json", *words))["library_calls"]

    def test_rows(self):
        for model in (SMALL, replace(SMALL, batch=21, head=128), replace(ODD, batch=3)):
            with self.subTest(model):
                self.assertEqual(self.agrees(model), [])

    def test_weights(self):
        for weights, batch in (("i8", 1), ("i8", 9), ("i4", 1), ("i4", 4), ("f8e4m3fn", 2)):
            with self.subTest(weights=weights, batch=batch):
                self.assertEqual(self.agrees(replace(SMALL, weights=weights, batch=batch)), [])

    def test_weights_by_columns(self):
        self.assertEqual(self.agrees(replace(ODD, is_transposed=True)), [])

    def test_symbolic_sizes_and_a_cache_that_is_mostly_empty(self):
        model = replace(SMALL, batch="rows", context="keys")
        self.assertEqual(
            self.agrees(model, "--dim", "rows=5", "--dim", "keys=300", position=17), []
        )

    def test_a_gpu_without_tensor_cores(self):
        self.agrees(replace(ODD, batch=2), "--arch", "sm_75")


class Plans(CommandTest):
    def test_a_layer_is_five_launches_that_move_little_but_its_weights(self):
        for weights, size in (("", 2), ("i8", 1)):
            model = replace(LARGE, weights=weights, samples=True)
            found = json.loads(self.fxcc("explain", self.write("g.fx", model.text()), "--json"))
            self.assertEqual(found["library_calls"], [])
            self.assertLessEqual(len(found["kernels"]), 5 * model.layers + 3)
            layer = 2048 * (2 * 2048 + 2 * 512 + 3 * 8192) * size + 2 * 512 * 1024 * 2
            least = model.layers * layer + 32000 * 2048 * size
            self.assertLess(sum(kernel["bytes"] for kernel in found["kernels"]), 1.01 * least)

    def test_more_layers_compile_no_more_kernels(self):
        def compiled(layers):
            graph = self.write("g.fx", replace(SMALL, layers=layers).text())
            self.fxcc("compile", graph, "--emit", "bundle", "-o", "g.fxb")
            return len(set(re.findall(rb"\.text\.k\w+", (self.folder / "g.fxb").read_bytes())))

        self.assertEqual(compiled(5), compiled(3))


def sections(elf):
    start, (size, count, names) = (
        struct.unpack_from("<Q", elf, 40)[0],
        struct.unpack_from("<3H", elf, 58),
    )
    headers = [struct.unpack_from("<I20xQQ", elf, start + size * i) for i in range(count)]
    for name, offset, length in headers:
        yield (
            elf[headers[names][1] + name :].split(b"\0")[0].decode(),
            elf[offset : offset + length],
        )


class MachineCode(CommandTest):
    """The assembler may move loads across the wait, which loses the overlap or makes a race."""

    def kernels(self, text):
        """Each kernel's name and opcodes on sm_90."""
        self.fxcc("compile", self.write("g.fx", text), "--emit", "cubin", "-o", "g.cubin")
        for name, code in sections((self.folder / "g.cubin").read_bytes()):
            if name.startswith(".text."):
                yield name, [low & 0xFFF for (low,) in struct.iter_unpack("<H14x", code)]

    def loads_around_the_wait(self, text):
        """For each kernel that waits, its loads before and after, in the source and on sm_90."""
        admit, wait, load = 0x82D, 0x82E, 0x981  # PREEXIT, ACQBULK and LDG
        for name, opcodes in self.kernels(text):
            if wait in opcodes:
                at = opcodes.index(wait)
                yield (
                    name.split("_", 2)[2],
                    admit in opcodes[:at],
                    opcodes[:at].count(load),
                    opcodes[at:].count(load),
                )

    def test_weights_are_loaded_before_the_wait_and_activations_after(self):
        square = '"bf16[2048, 2048]"'
        text = f"""def forward(x: "bf16[1, 2048]", a: {square}, b: {square}, c: {square}):
    first = linear(x, a)
    second = linear(first, b)
    third = linear(second, c)
    return (third,)
"""
        self.write("g.fx", text)
        schedule = json.loads(self.fxcc("explain", "g.fx", "--json"))["kernels"][1]["parts"][0][
            "schedule"
        ]
        unroll, dots = (
            int(re.search(rf"{word}=(\d+)", schedule)[1]) for word in ("unroll", "dots")
        )
        found = {name: rest for name, *rest in self.loads_around_the_wait(text)}
        self.assertEqual(found["second"], [True, unroll * dots, unroll])
        self.assertEqual(found["third"][1:], [unroll * dots, unroll])

    def test_a_norm_of_few_rows_loads_its_weights_before_its_first_barrier(self):
        barrier, load = 0xB1D, 0x981  # BAR and LDG
        # The wide one needs more than 64 registers for that.
        for dtype, width, loads in ("bf16", 768, 3), ("f32", 8192, 24):
            row, rows = f'"{dtype}[{width}]"', f'"{dtype}[128, {width}]"'
            text = f"""def forward(x: {rows}, w: {row}, b: {row}):
    return (layer_norm(x, [{width}], w, b),)
"""
            ((_, opcodes),) = self.kernels(text)
            at = opcodes.index(barrier)
            self.assertEqual((opcodes[:at].count(load), opcodes[at:].count(load)), (loads, 0))


if __name__ == "__main__":
    unittest.main()
