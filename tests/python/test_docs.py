"""The Python snippets of the docs run as they are, and their transcripts show real output."""

import contextlib
import io
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import fxcc

SOURCE = Path(__file__).resolve().parents[2]
DOCS = SOURCE / "docs"
BUILD = Path(fxcc.__file__).parents[2]


def install_into(folder):
    """Lays out what a reader has after installing, and returns the environment that finds it."""
    (folder / "examples").symlink_to(SOURCE / "examples")
    (folder / "build").symlink_to(BUILD)
    target = re.search(r'^fxcc = "(.*)"', (SOURCE / "pyproject.toml").read_text(), re.M)[1]
    record = folder / "fxcc-0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: fxcc\n")
    (record / "entry_points.txt").write_text(f"[torch_dynamo_backends]\nfxcc = {target}\n")
    return os.environ | {
        "PATH": f"{BUILD}:{os.environ['PATH']}",
        "PYTHONPATH": f"{BUILD / 'python'}:{folder}",
        "CPATH": str(SOURCE / "include"),
        "LIBRARY_PATH": str(BUILD),
        "LD_LIBRARY_PATH": str(BUILD),
        "CUDA_VISIBLE_DEVICES": "",  # a GPU's last digits may differ
    }


def pattern_of(shown):
    """A line of three dots stands for any lines, and three at a line's end for the rest of it."""
    lines = (
        r"(?:.*\n)*" if line == "..." else re.sub(r"\\ (\\\.){3}$", " .*", re.escape(line)) + "\n"
        for line in shown.splitlines()
    )
    return rf"\A{''.join(lines)}\s*\Z"


class Snippets(unittest.TestCase):
    def test_each_runs(self):
        for page in ("python.md", "pytorch.md"):
            snippets = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
            self.assertTrue(snippets)
            for snippet in snippets:
                with self.subTest(page), contextlib.redirect_stdout(io.StringIO()):
                    exec(snippet, {})


class Transcripts(unittest.TestCase):
    def follow(self, page):
        """Saves each block whose first line names a file, then runs the console blocks in order."""
        text = page.read_text()
        consoles = "".join(re.findall(r"^```console\n(.*?)^```", text, re.S | re.M))
        commands = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", consoles, re.M)
        self.assertGreaterEqual(len(commands), 3)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            environment = install_into(folder)
            for body, file in re.findall(r"^```\w+\n((?:#|//) (\S+)\n.*?)^```", text, re.S | re.M):
                (folder / file).write_text(body)
            for command, shown in commands:
                done = subprocess.run(
                    ["bash", "-c", re.sub("^python", lambda _: f"'{sys.executable}'", command)],
                    cwd=folder,
                    env=environment,
                    capture_output=True,
                    text=True,
                    check=False,
                )
                self.assertEqual(done.returncode, 0, f"{command}\n{done.stderr}")
                self.assertRegex(done.stdout, pattern_of(shown), command)

    def test_the_readme(self):
        self.follow(SOURCE / "README.md")

    def test_the_tutorial(self):
        self.follow(DOCS / "tutorial.md")

    def test_the_softmax_of_the_design(self):
        self.follow(DOCS / "design.md")
