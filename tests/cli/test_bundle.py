"""Bundles and the cache through the command, on the mock driver and on a GPU if there is one."""

import json
import os
import re
import unittest
from pathlib import Path

from command import NEGATE, NO_GPU, CommandTest, has_gpu

MOCK_GPU = {"LD_LIBRARY_PATH": os.environ.get("FXCC_MOCK_DRIVER", "build/tests/cuda")}
NO_NVRTC = {"FXCC_NVRTC": "/nowhere", "FXCC_CACHE_MB": "0"}
PINNED = sorted((Path(__file__).resolve().parents[1] / "bundles").glob("*.fxb"))


class Bundles(CommandTest):
    def make(self, *words):
        self.fxcc("compile", self.write("g.fx", NEGATE), "--emit", "bundle", "-o", "b", *words)

    def test_it_runs_without_nvrtc_within_its_ranges(self):
        self.make("--arch", "sm_80,sm_90", "--dim", "rows=2..8")
        env = MOCK_GPU | NO_NVRTC
        self.assertIn("out0: f32[5, 3]", self.fxcc("run", "b", "--dim", "rows=5", env=env))
        self.refuses(1, "NVRTC", "run", "g.fx", "--dim", "rows=5", env=env)
        self.refuses(2, "serves rows=2..8", "run", "b", "--dim", "rows=9", env=env)
        self.refuses(2, "take no schedule", "run", "b", "--tune", env=env)

    def test_without_a_gpu_it_runs_its_graph(self):
        self.make("--dim", "rows=2")
        expected = self.fxcc("run", "g.fx", "--dim", "rows=2", env=NO_GPU)
        self.assertEqual(self.fxcc("run", "b", env=NO_GPU | NO_NVRTC), expected)
        self.assertIn("neg(x)", self.fxcc("compile", "b", "--emit", "graph"))

    def test_kernels_that_differ_only_in_names_are_compiled_once(self):
        graph = """def forward(x: "f32[64, 64]", w: "f32[64, 64]"):
    inner = tanh(mm(x, w))
    second = tanh(mm(inner, w))
    return (mm(second, w),)
"""
        self.write("g.fx", graph)
        self.assertEqual(self.fxcc("compile", "g.fx", "--arch", "sm_90").count("tanhf("), 2)
        self.fxcc("compile", "g.fx", "--emit", "bundle", "--arch", "sm_90", "-o", "b")
        self.assertEqual(len({*re.findall(rb"\.text\.k\w+", (self.folder / "b").read_bytes())}), 1)

    def test_bad_requests(self):
        self.write("g.fx", NEGATE)
        for line, cause in {
            "--emit bundle": "'rows' has no value",
            "--emit bundle --dim rows=4..2": "is empty",
            "--emit bundle --dim rows=1..": "not 'rows=1..'",
            "--emit bundle --dim lines=1..2": "no size symbol .*'lines'",
            "--emit bundle --dim rows=1..2 --dim rows=2": "given twice",
            "--emit bundle --dim rows=2 --arch sm_90,": "not 'sm_90,'",
            "--emit bundle --dim rows=2 --arch sm_50": "no GPU that fxcc supports",
            "--dim rows=1..2": "only --emit bundle",
            "--arch sm_80,sm_90": "only --emit bundle",
        }.items():
            with self.subTest(line):
                self.refuses(2, cause, "compile", "g.fx", "-o", "b", *line.split())

    def test_each_pinned_bundle_still_loads_and_launches(self):
        launchable = [path for path in PINNED if path.with_suffix(".types").exists()]
        self.assertTrue(launchable)
        for path in launchable:
            printed = self.fxcc("run", path, "--dim", "rows=5", env=MOCK_GPU | NO_NVRTC)
            types = [line.partition(" = ")[0] for line in printed.splitlines()]
            self.assertEqual(types, path.with_suffix(".types").read_text().splitlines())

    @unittest.skipUnless(has_gpu(), "no GPU")
    def test_each_pinned_bundle_still_agrees_with_the_evaluator(self):
        for path in PINNED:
            if path.stem == "v2_steps":  # the evaluator has no TF32
                continue
            name, sizes = ("x.0", (3, 8)) if path.stem == "v2_export" else ("rows", (1, 5, 8))
            for size in sizes:
                self.fxcc("check", path, "--device=cuda", f"--dim={name}={size}", env=NO_NVRTC)


class Cache(CommandTest):
    def state(self, *words, **keywords):
        return json.loads(self.fxcc("cache", "--json", *words, **keywords))

    def test_it_shows_what_runs_left_and_clears_only_that(self):
        root = Path(self.environment["FXCC_CACHE_DIR"])
        (root / "notes").write_text("mine")
        self.assertEqual(self.state()["bytes"], 0)
        self.fxcc("run", self.write("g.fx", NEGATE), "--dim", "rows=2", "--tune", env=MOCK_GPU)
        state = self.state()
        files = list(Path(state["folder"]).glob("*/*"))
        self.assertEqual((state["cubins"], state["tunings"]), (len(files) - 1, 1))
        self.assertEqual(state["bytes"], sum(path.stat().st_size for path in files))
        self.assertRegex(self.fxcc("cache"), r"tunings +1\n")
        self.assertEqual(self.state("--clear")["bytes"], 0)
        self.assertEqual([path.name for path in root.rglob("*") if path.is_file()], ["notes"])

    def test_it_says_why_it_is_not_used(self):
        self.assertIn("FXCC_CACHE_MB is 0", self.fxcc("cache", env={"FXCC_CACHE_MB": "0"}))
        folder = Path(self.state()["folder"])
        folder.mkdir()
        folder.chmod(0o777)
        self.assertFalse(self.state()["is_used"])
        self.refuses(1, "not a folder of yours alone", "cache", "--clear")


if __name__ == "__main__":
    unittest.main()
