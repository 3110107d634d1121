"""Archives, state dicts and bundles with weights, sound and damaged. None of it needs PyTorch.

tests/stored/counter.pt2 is PyTorch 2.16's export of this, with 3 to 8 rows in x:

    first = twin = Parameter([1, 2, 3, 4]), and the buffer total = [10, 20, 30, 40]
    def forward(self, x):
        with torch.no_grad():
            self.total.add_(x.sum(0))
        return {"scaled": x * self.first + self.twin, "total": self.total}
"""

import io
import json
import os
import pty
import struct
import unittest
import zipfile
from pathlib import Path

from command import CommandTest, decode, encode

ARCHIVE = (Path(__file__).parents[1] / "stored/counter.pt2").read_bytes()
MODEL, CONFIG = "models/model.json", "data/weights/model_weights_config.json"
FIRST = struct.pack("<4f", 1, 2, 3, 4)
RESULTS = {"out0": [3, 6, 9, 12] * 3, "out1": [16, 26, 36, 46], "b_total": [16, 26, 36, 46]}
PRINTED = """ExportedProgram:
    class GraphModule(torch.nn.Module):
        def forward(self, p_a: "f32[2, 2]", p_b: "f32[2, 2]", b_c: "f32[2]", x: "f32[2*s0, 2]"):
            mm = torch.ops.aten.mm.default(x, p_b)
            add = torch.ops.aten.add.Tensor(mm, b_c)
            return (add,)
Graph signature:
    p_a: PARAMETER target='embed.weight'
    p_b: PARAMETER target='head.weight'
    b_c: BUFFER target='head.shift' persistent=False
    x: USER_INPUT
Range constraints: {2*s0: VR[4, int_oo], s0: VR[2, int_oo]}
"""
MATRIX, SHIFT = ("F32", [2, 2], [1, 2, 3, 4]), ("F16", [2], [100, 200])


def members():
    with zipfile.ZipFile(io.BytesIO(ARCHIVE)) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def zipped(contents, folder="any", compression=zipfile.ZIP_STORED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", compression) as archive:
        for name, data in contents.items():
            archive.writestr(f"{folder}/{name}", data)
    return out.getvalue()


def edited(member, old, new):
    contents = members()
    assert old in contents[member]
    return zipped(contents | {member: contents[member].replace(old, new)})


class Holes(io.FileIO):
    """Leaves long runs of zeros as holes, so that a huge file takes no room."""

    def write(self, data):
        if len(data) < 1 << 20:
            return super().write(data)
        self.seek(len(data), os.SEEK_CUR)
        return len(data)


class ExportTest(CommandTest):
    def outputs(self, file, *words, rows=3, columns=4):
        inputs = self.write("in", encode(x=("F32", [rows, columns], [2] * rows * columns)))
        self.fxcc("run", file, "--device", "cpu", "--inputs", inputs, "-o", "out", *words)
        found = decode((self.folder / "out").read_bytes())
        return {name: values for name, (_, _, values) in found.items()}

    def rejects(self, cause, content, *words):
        self.refuses(2, cause, "run", self.write("bad", content), "--device", "cpu", *words)


class Archives(ExportTest):
    def setUp(self):
        super().setUp()
        self.write("m", ARCHIVE)

    def test_it_runs_on_its_own_weights(self):
        self.assertEqual(self.outputs("m"), RESULTS)
        self.assertEqual(self.outputs("m", "--device", "emu"), RESULTS)
        self.assertIn("agrees", self.fxcc("check", "m", "--device", "emu"))
        self.assertRegex(self.fxcc("list", "m"), r"\* +1 .*aten")
        piped = self.fxcc("run", "-", "--device", "cpu", input=ARCHIVE, text=False)
        self.assertIn(b"out0: f32[5, 4]", piped)

    def test_it_may_be_zipped_again(self):
        for content in zipped(members(), "modèle"), zipped(members(), "m", zipfile.ZIP_DEFLATED):
            self.assertEqual(self.outputs(self.write("again", content)), RESULTS)

    def test_a_member_may_be_over_4_gb(self):
        zeros, repeats, contents = bytes(1 << 24), 257, members()
        config = json.loads(contents[CONFIG])
        for name in "first", "twin":
            offset = {"as_int": repeats * len(zeros) // 4}
            config["config"][name]["tensor_meta"]["storage_offset"] = offset
        with Holes(self.folder / "huge", "w") as file, zipfile.ZipFile(file, "w") as archive:
            # This folder's name aligns the data, so that it is used in place.
            with archive.open("aligning/data/weights/weight_0", "w", force_zip64=True) as weight:
                for piece in [zeros] * repeats + [contents.pop("data/weights/weight_0")]:
                    weight.write(piece)
            for name, data in (contents | {CONFIG: json.dumps(config)}).items():
                archive.writestr(f"aligning/{name}", data)
        self.assertEqual(self.outputs("huge"), RESULTS)

    def test_given_values_replace_its_own(self):
        weights = self.write("w", encode(first=("F32", [4], [1, 1, 1, 1])))
        self.assertEqual(self.outputs("m", "--weights", weights)["out0"], [3] * 12)
        state = self.write(
            "state", encode(b_total=("F32", [4], [0] * 4), x=("F32", [3, 4], [1] * 12))
        )
        self.assertIn("out1: f32[4] = [3, 3, 3, 3]", self.fxcc("run", "m", "--inputs", state))

    def test_ranges_are_enforced_and_sizes_named_by_input(self):
        self.assertIn("f32[7, 4]", self.fxcc("run", "m", "--dim", "x.0=7"))
        self.assertIn("f32[8, 4]", self.fxcc("run", "m", "--dim", "x.-2=8"))
        for dim, cause in [
            ("x.0=9", "dimension 0 of 'x' .* is 9, but the export allows at most 8"),
            ("x.0=2", "at least 3"),
            ("x.1=5", "'x.1' cannot be 5"),
            ("x.2=5", r"it has s\d+ \(or x.0\)"),
        ]:
            self.refuses(2, cause, "run", "m", "--dim", dim)
        short = self.write("short", self.fxcc("compile", "m", "--emit", "graph"))
        self.refuses(2, "at most 8", "run", short, "--dim", "x.0=9")

    def test_a_weight_without_values_is_named(self):
        hollow = self.write("hollow", zipped(members() | {"data/weights/weight_0": b""}))
        self.assertIn("weights are random: 'twin'", self.attempt("run", hollow).stderr)
        done = self.attempt("compile", hollow, "--emit", "bundle", "-o", "b")
        self.assertIn("the bundle lacks the weights 'twin'", done.stderr)

    def test_damage_is_found(self):
        for length in 4, 100, len(ARCHIVE) // 2, len(ARCHIVE) - 30:
            self.rejects("cut short or damaged", ARCHIVE[:length])
        self.rejects("damaged .*weight_0", ARCHIVE.replace(FIRST, FIRST[::-1]))
        self.rejects("damaged .*model.json", ARCHIVE.replace(b"aten.mul.", b"aten.div."))
        self.rejects("'twin' reaches past", edited("data/weights/weight_0", FIRST, FIRST[:12]))
        self.rejects("weight_9, which holds", edited(CONFIG, b"weight_0", b"weight_9"))
        self.rejects("model.json .* is missing or malformed", edited(MODEL, b"}", b"]"))
        self.rejects("'nodes' is missing", edited(MODEL, b'"nodes"', b'"other"'))
        self.rejects("a name is missing or malformed", edited(MODEL, b'"mul"', b'"a\\nb"'))

    def test_other_kinds_are_named(self):
        self.rejects("schema version 9", edited(MODEL, b'"major": 8', b'"major": 9'))
        self.rejects("is a pickle", edited(CONFIG, b'"use_pickle": false', b'"use_pickle": true'))
        self.rejects("not little-endian", edited("byteorder", b"little", b"big"))
        self.rejects("weights are pickles", zipped({MODEL: members()[MODEL]}))
        self.rejects("from torch.save", zipped({"data.pkl": b"."}))
        self.rejects("PyTorch 2.7 or earlier", zipped({"serialized_exported_program.json": b"{}"}))
        self.rejects("AOTInductor", zipped({"data/aotinductor/model/a.so": b""}))
        self.rejects("several programs", zipped({"models/a.json": b"", "models/b.json": b""}))


class Bundles(ExportTest):
    def bundle(self, *words):
        self.fxcc("compile", self.write("m", ARCHIVE), "--emit", "bundle", "-o", "b", *words)
        return (self.folder / "b").read_bytes()

    def test_it_holds_the_weights_once_where_they_can_be_mapped(self):
        bundle = self.bundle()
        self.assertEqual((bundle.count(FIRST), bundle.index(FIRST) % 256), (1, 0))
        self.assertEqual(self.outputs("b"), RESULTS)
        self.refuses(2, "at most 8", "run", "b", "--dim", "x.0=9")
        self.rejects("weights are fixed", bundle, "--weights", self.write("w", encode()))

    def test_its_ranges_are_the_exports_unless_given(self):
        mock = {"LD_LIBRARY_PATH": os.environ["FXCC_MOCK_DRIVER"]}
        self.bundle()
        for rows in 3, 8:
            self.fxcc("run", "b", "--device", "cuda", "--dim", f"x.0={rows}", env=mock)
        for dim in "x.0=4..6", "x.0=6":
            self.bundle("--dim", dim)
            self.refuses(2, "dimension 0 of 'x'", "run", "b", "--dim", "x.0=8", env=mock)
        for dim, cause in (
            ("x.0=2..8", "at least 3"),
            ("x.0=3..9", "at most 8"),
            ("x.1=1..4", "fixed"),
        ):
            self.refuses(2, cause, "compile", "m", "--emit", "bundle", "-o", "c", "--dim", dim)

    def test_damage_is_found(self):
        bundle = self.bundle()
        for bad in bundle[:-1], bundle[:-300], bundle + b"\0", bundle.replace(FIRST, FIRST[::-1]):
            self.rejects("damaged", bad)


class StateDicts(ExportTest):
    def setUp(self):
        super().setUp()
        self.write("g", PRINTED)
        (self.folder / "model").mkdir()
        self.write("model/1.safetensors", encode(**{"head.weight": MATRIX, "extra": SHIFT}))
        self.write("model/2.safetensors", encode(**{"head.shift": SHIFT}))

    def gives_results(self, file, *words):
        self.assertEqual(self.outputs(file, *words, rows=2, columns=2), {"out0": [108, 212] * 2})

    def test_shards_by_folder_index_or_name(self):
        shards = {"head.weight": "1.safetensors", "extra": "1.safetensors", "c": "2.safetensors"}
        self.write("model/index", json.dumps({"weight_map": shards}))
        self.gives_results("g", "--weights", "model")
        self.gives_results("g", "--weights", "model/index")
        self.gives_results("g", "--weights=model/1.safetensors", "--weights=model/2.safetensors")
        done = self.attempt("compile", "g", "--weights", "model", "--emit", "bundle", "-o", "b")
        self.assertIn("does not bound s0, in dimension 0 of 'x'", done.stderr)
        self.gives_results("b")

    def test_a_range_may_be_given_for_a_multiple_of_a_symbol(self):
        mock = {"LD_LIBRARY_PATH": os.environ["FXCC_MOCK_DRIVER"]}
        self.fxcc("compile", "g", "--weights=model", "--emit=bundle", "-o", "b", "--dim=x.0=3..9")
        self.refuses(2, r"serves s0=2\.\.4,", "run", "b", "--dim", "x.0=10", env=mock)

    def test_a_tied_weight_may_come_under_its_other_name(self):
        tied = self.write("tied", encode(**{"embed.weight": MATRIX, "head.shift": SHIFT}))
        self.gives_results("g", "--weights", tied)
        done = self.attempt("run", "g", "--weights", tied, "--dim", "s0=1")
        self.assertIn("'head.weight', which is taken as tied to 'embed.weight'", done.stderr)

    def test_what_is_missing_or_wrong_is_named(self):
        done = self.attempt("run", "g", "--dim", "s0=1")
        self.assertIn("random: 'embed.weight', 'head.weight', 'head.shift'", done.stderr)
        self.rejects("the weights lack 'head.shift'", PRINTED, "--weights=model/1.safetensors")
        self.rejects("given twice", PRINTED, "--weights=model", "--weights=model/2.safetensors")
        wrong = self.write("wrong", encode(**{"head.weight": SHIFT, "head.shift": SHIFT}))
        self.rejects(r"'head.weight' is f16\[2\], but", PRINTED, "--weights", wrong)
        self.rejects("no `Graph signature`", PRINTED.split("Graph sig")[0], "--weights=model")
        self.rejects("no weight_map", PRINTED, "--weights", self.write("index", "{}"))
        self.rejects("no .safetensors files", PRINTED, "--weights", ".")

    def test_a_large_upload_shows_progress_on_a_terminal(self):
        count = 1 << 24
        head = {"w": {"dtype": "F32", "shape": [count], "data_offsets": [0, 4 * count]}}
        text = json.dumps(head).encode()
        os.truncate(
            self.folder / self.write("w", struct.pack("<Q", len(text)) + text),
            8 + len(text) + 4 * count,
        )
        self.write(
            "g",
            f'def forward(w: "f32[{count}]"):\n    return select(w, 0, 0)\n'
            "Graph signature:\n    w: PARAMETER target='w'\n",
        )
        ours, theirs = pty.openpty()
        variables = {"LD_LIBRARY_PATH": os.environ["FXCC_MOCK_DRIVER"], "TERM": "xterm"}
        self.fxcc("run", "g", "--weights=w", "--device=cuda", stderr=theirs, env=variables)
        self.assertIn(b"uploading weights: 0 of 64 MB", os.read(ours, 4096))
        os.close(ours)
        os.close(theirs)


if __name__ == "__main__":
    unittest.main()
