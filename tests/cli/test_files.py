"""Damaged input files are refused, and output files appear whole or not at all."""

import os
import resource
import signal
import stat
import subprocess
import time
import unittest

from command import FXCC, NEGATE, STAND_IN, CommandTest, decode, encode, file_bytes

RUN = ["run", "g.fx", "--device", "cpu"]
GOOD = encode(x=("F32", [1, 3], [1, 2, 3]))
ENDLESS = 'def forward(x: "f32[1000000, 1000000][1, 1]"):\n    return sum(x)\n'


def entry(**changes):
    return {"dtype": "F32", "shape": [1, 3], "data_offsets": [0, 12]} | changes


class Files(CommandTest):
    def setUp(self):
        super().setUp()
        self.write("g.fx", NEGATE)

    def test_damaged_inputs(self):
        data = bytes(12)
        for cause, content in [
            ("not a safetensors file", b""),
            ("not a safetensors file", b"PK\3\4 a pickled checkpoint"),
            ("not a safetensors file", b"\xff" * 8 + b"{}"),
            ("cut short", GOOD[:20]),
            ("cut short", GOOD[:-1]),
            ("gap", GOOD + b"\0"),
            ("damaged", file_bytes(b'{"x": ', data)),
            ("duplicate", file_bytes(b'{"x": 1, "x": 2}', data)),
            ("lacks a dtype", file_bytes({"x": 3}, data)),
            ("C128, a dtype", file_bytes({"x": entry(dtype="C128")}, data)),
            ("shape", file_bytes({"x": entry(shape=[-1, -3])}, data)),
            ("shape", file_bytes({"x": entry(shape=[1.0, 3])}, data)),
            ("shape", file_bytes({"x": entry(shape=[2**62 + 1, 3])}, data)),
            ("shape", file_bytes({"x": entry(shape=[1] * 16 + [3])}, data)),
            ("data_offsets", file_bytes({"x": entry(data_offsets=[-4, 8])}, data)),
            ("data_offsets", file_bytes({"x": entry(data_offsets=[0, 8])}, data)),
            ("overlap", file_bytes({"x": entry(), "y": entry()}, data)),
            (r"holds '\?\[2J'", file_bytes({"\x1b[2J": entry()}, data)),
        ]:
            with self.subTest(cause, content=content):
                self.refuses(2, cause, *RUN, "--inputs", self.write("in", content), "-o", "out")

    def test_tensors_through_pipes(self):
        raw = self.fxcc(*RUN, "--inputs", "-", "--outputs", "-", input=GOOD, text=False)
        self.assertEqual(decode(raw), {"out0": ("F32", [1, 3], [-1, -2, -3])})

    def test_a_failure_keeps_the_old_file(self):
        self.refuses(2, "--dim", *RUN, "-o", self.write("out", "old"))

    def test_a_full_disk(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40))

        self.write("out", "old")
        for words in (
            [*RUN, "--dim", "rows=1"],
            [*RUN, "--dim", "rows=100000"],
            ["compile", "g.fx", "--emit", "graph"],
        ):
            self.refuses(1, "'out': File too large", *words, "-o", "out", preexec_fn=limit)
        self.refuses(1, "No space left", *RUN, "--dim", "rows=1", "-o", "/dev/full")

    def test_a_missing_folder(self):
        self.refuses(1, "'nowhere/out': No such file", *RUN, "--dim", "rows=1", "-o", "nowhere/out")

    def test_a_closed_pipe(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for words in (["--help"], [*RUN, "--dim", "rows=1"], ["compile", "g.fx", "--emit", "ir"]):
            self.refuses(1, "Broken pipe", *words, stdout=writer)

    def test_an_interruption(self):
        self.write("g.fx", ENDLESS)
        self.write("out", "old")
        before = self.listing()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with subprocess.Popen(
                [FXCC, *RUN, "-o", "out"],
                cwd=self.folder,
                stderr=subprocess.PIPE,
                preexec_fn=lambda number=number: signal.signal(number, signal.SIG_DFL),
            ) as child:
                try:
                    while self.listing() == before and child.poll() is None:
                        time.sleep(0.01)
                    child.send_signal(number)
                    self.assertEqual(child.communicate(timeout=60)[1], b"error: interrupted\n")
                finally:
                    child.kill()
            self.assertEqual(child.returncode, 1)
            self.assertEqual(self.listing(), before)

    def test_signal_handlers_do_not_allocate(self):
        """One that did would wait forever if the allocator were locked when the signal came."""
        self.program = STAND_IN
        words = [*RUN, "--dim", "rows=1", "-o", self.write("out", "old")]
        for number, cause in [(signal.SIGTERM, "interrupted"), (signal.SIGTRAP, "fxcc crashed")]:
            with self.subTest(cause):
                self.refuses(1, cause, *words, env={"STAND_IN_SIGNAL": str(number.value)})

    def test_links_and_modes_survive(self):
        target = self.folder / self.write("target", "old")
        target.chmod(0o640)
        (self.folder / "link").symlink_to("target")
        self.fxcc(*RUN, "--dim", "rows=1", "-o", "link")
        self.assertTrue((self.folder / "link").is_symlink())
        self.assertIn("out0", decode(target.read_bytes()))
        self.assertEqual(stat.S_IMODE(target.stat().st_mode), 0o640)
        self.fxcc(*RUN, "--dim", "rows=1", "-o", "new", umask=0o002)
        self.assertEqual(stat.S_IMODE((self.folder / "new").stat().st_mode), 0o664)


if __name__ == "__main__":
    unittest.main()
