"""Exported programs against their modules, and tiny Hugging Face models through the C examples."""

import copy
import io
import os
import runpy
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import torch
from safetensors.torch import load_file, save_file
from torch.export import Dim, export
from torch.testing import assert_close

import fxcc

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(fxcc.__file__).parents[2]
PLACES = [("cpu", "cpu"), ("emu", "cpu"), *[("cuda", "cuda")] * torch.cuda.is_available()]


class Mixed(torch.nn.Module):
    """Tied weights, views of one storage, state, fixed arguments and nested results."""

    def __init__(self):
        super().__init__()
        self.a, self.b = torch.nn.Linear(8, 8), torch.nn.Linear(8, 8)
        self.b.weight = self.a.weight
        self.register_buffer("seen", torch.arange(16.0).view(2, 8), persistent=False)
        whole = torch.randn(24)
        self.register_buffer("odd", whole[1:17:2])
        self.register_buffer("late", whole[16:])
        self.scale = torch.randn(8, 8).t()

    def forward(self, pair, k, nothing=None, *, factor, shift):
        x, y = pair
        with torch.no_grad():
            self.seen[1].add_(x.sum(0))
        left, right = self.b(self.a(x * self.odd + self.late) @ self.scale.exp()).split(4, 1)
        top, where = x.masked_fill(x < -9, float("-inf")).max(1)
        return {
            "left": left.reshape(x.shape[0] * 2, 2) * k * factor + shift,
            "more": [top, (where, right + y[1:, None])],
            "rows": x.shape[0],
            "seen": self.seen,
            "none": None,
        }


def arguments(rows, place="cpu"):
    pair = torch.randn(rows, 8, device=place), torch.randn(rows + 1, device=place)
    return (pair, 3, None), {"factor": 2.5, "shift": torch.randn(2, device=place)}


def on_host(tree):
    return torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.cpu, tree)


def saved(program):
    archive = io.BytesIO()
    torch.export.save(program, archive)
    return archive.getvalue()


class Layers(torch.nn.Module):
    """What an export leaves undecomposed: layers, regions and a check of its data."""

    def __init__(self):
        super().__init__()
        nn = torch.nn
        self.image = nn.Sequential(
            nn.Conv2d(3, 4, 2, padding="same", padding_mode="circular"),
            nn.BatchNorm2d(4),
            nn.PReLU(4),
            nn.InstanceNorm2d(4, affine=True),
            nn.GroupNorm(2, 4),
            nn.Unfold(2, stride=2),
        )
        self.memory, self.mix = nn.LSTM(4, 4, batch_first=True), nn.Linear(4, 4)
        self.encoder = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)

    def forward(self, image, labels):
        torch._check(labels.max().item() < 4)
        x = self.encoder(self.memory(self.image(image))[0])
        with torch.no_grad():
            classes = torch.nn.functional.one_hot(labels, 4).float()
            with torch.autocast("cpu", torch.bfloat16):
                rough = self.mix(classes) + classes
        scores = torch.einsum("bti,bj->bj", x.diff(dim=1), classes).tile(1, 2)
        return torch.nn.functional.cross_entropy(scores, labels), x.movedim(1, 0), rough


class PlainExports(unittest.TestCase):
    def test_layers_and_regions_give_eagers_values(self):
        torch.manual_seed(0)
        model, example = Layers().eval(), (torch.randn(2, 3, 4, 4), torch.tensor([3, 1]))
        with self.assertWarnsRegex(fxcc.GraphWarning, "assertion about the data"):
            compiled = fxcc.compile(export(model, example), device="cpu")
        assert_close(compiled(*example), model(*example))


class Programs(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        torch.manual_seed(0)
        cls.model, rows = Mixed(), Dim("rows", max=40)
        shapes = [({0: rows}, {0: rows + 1}), None, None, None, None]
        cls.program = export(copy.deepcopy(cls.model), *arguments(6), dynamic_shapes=shapes)

    def test_it_gives_its_modules_results_and_keeps_its_state(self):
        for program in self.program, self.program.run_decompositions():
            for device, place in PLACES:
                compiled, model = fxcc.compile(program, device=device), copy.deepcopy(self.model)
                for rows in 6, 1, 33, None, 6:
                    if rows is None:
                        compiled.reset()
                        model = copy.deepcopy(self.model)
                        continue
                    args, kwargs = arguments(rows, place)
                    found = on_host(compiled(*args, **dict(reversed(kwargs.items()))))
                    assert_close(
                        found, model(*on_host(args), **on_host(kwargs)), rtol=1e-4, atol=1e-4
                    )
        assert_close(self.program.constants["seen"], self.model.seen)

    def test_wrong_calls_are_named(self):
        compiled = fxcc.compile(self.program)
        (pair, *_), kwargs = arguments(6)
        compiled(pair, nothing=None, k=3, **kwargs)
        for cause, args, changes in [
            (r"dimension 0 of 'pair_0' \(s\d+\) is 41, .* at most 40", arguments(41)[0], {}),
            ("fixed 'k' as 3", (pair, 4, None), {}),
            ("fixed 'factor' as 2.5", (pair, 3, None), {"factor": 2.0}),
            (r"takes \(pair, k, nothing, factor, shift\)", (pair[0], 3, None), {}),
            ("takes", (pair, 3, None), {"other": 1}),
        ]:
            with self.assertRaisesRegex(fxcc.ArgumentError, cause):
                compiled(*args, **kwargs | changes)

    def test_an_archive_takes_flat_arguments_as_bytes_or_by_path(self):
        (pair, k, _), kwargs = given = arguments(5)
        wanted = copy.deepcopy(self.model)(*given[0], **kwargs)["left"]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.pt2")
            path.write_bytes(saved(self.program))
            for source in path.read_bytes(), path, str(path):
                compiled = fxcc.compile(source)
                self.assertEqual(compiled.input_names, ("pair_0", "pair_1", "k", "shift"))
                assert_close(compiled(*pair, k, kwargs["shift"])[0], wanted)
        with self.assertRaisesRegex(fxcc.ArgumentError, "cannot read .*model.pt2"):
            fxcc.compile(path)

    def test_a_branch_on_a_size_is_not_taken_for_other_sizes(self):
        class Branches(torch.nn.Module):
            def forward(self, x, y):
                return x + 1 if x.shape[0] % 3 == 0 and x.shape[0] > y.shape[0] else x - 1

        shapes = {0: Dim.AUTO}, {0: Dim.AUTO}
        compiled = fxcc.compile(
            export(Branches(), (torch.ones(6), torch.ones(4)), dynamic_shapes=shapes)
        )
        assert_close(compiled(torch.ones(9), torch.ones(2)), torch.full([9], 2.0))
        for first, second in (7, 2), (6, 8):
            with self.assertRaisesRegex(fxcc.Error, "export"):
                compiled(torch.ones(first), torch.ones(second))

    def test_its_state_is_the_same_on_every_stream(self):
        if not torch.cuda.is_available():
            self.skipTest("no GPU")
        compiled, model = fxcc.compile(self.program), copy.deepcopy(self.model)
        args, kwargs = arguments(4, "cuda")
        for stream in torch.cuda.Stream(), torch.cuda.Stream():
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                found = compiled(*args, **kwargs)["seen"].cpu()
            assert_close(found, model(*on_host(args), **on_host(kwargs))["seen"])

    def test_its_repro_runs(self):
        archive = SOURCE / "tests/stored/counter.pt2"
        script = subprocess.check_output([BUILD / "fxcc", "compile", archive, "--emit=repro"])
        with mock.patch.object(sys, "argv", ["repro"]), mock.patch("builtins.print") as shown:
            exec(script, {"__name__": "__main__"})
        self.assertIn("out1", str(shown.call_args_list))

    def test_a_printed_program_takes_its_state_dict(self):
        model = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 3), torch.nn.BatchNorm2d(3)).eval()
        model[1].running_mean.normal_()
        x = torch.randn(2, 2, 5, 5)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "g").write_text(str(export(model, (x,))))
            save_file(model.state_dict(), f"{folder}/w")
            save_file({"input": x}, f"{folder}/in")
            words = ["run", "g", "--weights=w", "--inputs=in", "--outputs=out", "--device=cpu"]
            subprocess.run([BUILD / "fxcc", *words], cwd=folder, check=True)
            assert_close(load_file(f"{folder}/out"), {"out0": model(x).detach()})


class Examples(unittest.TestCase):
    """Each host is built from the installed files, outside the checkout."""

    @classmethod
    def setUpClass(cls):
        try:
            import transformers
        except ImportError:
            raise unittest.SkipTest("no Transformers") from None
        cls.transformers = transformers
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        meson = os.environ.get("FXCC_MESON", "meson")
        cls.shell(f"'{meson}' install --no-rebuild -C '{BUILD}' --destdir \"$PWD/root\"")
        cls.fxcc = next(cls.folder.rglob("bin/fxcc"))
        cls.examples = Path(cls.shell(f"'{cls.fxcc}' paths --only examples").strip())

    @classmethod
    def shell(cls, command, text=""):
        done = subprocess.run(
            ["bash", "-ec", command],
            cwd=cls.folder,
            input=text,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        return done.stdout

    def serve(self, model, script, host, *options):
        model.save_pretrained(self.folder / "model")
        words = [script, f"{self.folder}/model", f"{self.folder}/model.pt2", *options]
        with mock.patch.object(sys, "argv", words):
            runpy.run_path(self.examples / script)
        self.assertLess(len((self.examples / f"{host}.c").read_text().splitlines()), 80)
        self.shell(
            f"fxcc='{self.fxcc}'; $fxcc compile model.pt2 --emit bundle -o model.fxb\n"
            "export PKG_CONFIG_PATH=$($fxcc paths --only pkgconfig)\n"
            'export PKG_CONFIG_SYSROOT_DIR="$PWD/root"\n'
            f"cc -Wall -Werror '{self.examples}/{host}.c' -o {host} "
            '$(pkg-config --cflags --libs fxcc) -Wl,-rpath,"$($fxcc paths --only lib)"'
        )

    def test_generate_gives_the_greedy_tokens(self):
        torch.manual_seed(2)
        sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
        heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.3}
        config = self.transformers.LlamaConfig(vocab_size=99, eos_token_id=None, **sizes, **heads)
        model = self.transformers.LlamaForCausalLM(config).eval()
        prompt = torch.tensor([[5, 6, 7]])
        tokens = model.generate(prompt, max_new_tokens=10, do_sample=False)[0, 3:].tolist()
        model.generation_config.eos_token_id = [list(dict.fromkeys(tokens))[-2], 99]
        wanted = model.generate(prompt, max_new_tokens=10, do_sample=False)[0, 3:].tolist()
        self.assertIn(len(set(wanted)), range(4, 10))
        self.serve(model, "export_generator.py", "generate", "--context=16")
        for device, _ in PLACES:
            printed = self.shell(f"./generate model.fxb 10 {device}", "5 6 7")
            self.assertEqual(list(map(int, printed.split())), wanted)
        self.assertEqual(
            list(map(int, self.shell("./generate model.pt2 2", "5 6 7").split())), wanted[:2]
        )
        self.assertIn("index 16", self.shell("! ./generate model.fxb 1 2>&1", "5 " * 17))

    def test_embed_gives_the_embeddings(self):
        sizes = {"hidden_size": 16, "intermediate_size": 24, "max_position_embeddings": 12}
        config = self.transformers.BertConfig(
            vocab_size=99, num_hidden_layers=1, num_attention_heads=2, **sizes
        )
        model = self.transformers.BertModel(config).eval()
        self.serve(model, "export_encoder.py", "embed")
        sentences = [torch.randint(99, (1, length)) for length in [3, 12, *[5] * 62, 1]]
        wanted = torch.cat([model(ids).last_hidden_state.mean(1) for ids in sentences]).detach()
        lines = "".join(" ".join(map(str, ids[0].tolist())) + "\n" for ids in sentences)
        for device, _ in PLACES:
            printed = self.shell(f"./embed model.fxb {device}", lines).splitlines()
            found = torch.tensor([list(map(float, line.split())) for line in printed])
            assert_close(found, torch.nn.functional.normalize(wanted))
        self.assertIn(
            "dimension 1 of 'input_ids'", self.shell("! ./embed model.fxb 2>&1", "5 " * 13)
        )


if __name__ == "__main__":
    unittest.main()
