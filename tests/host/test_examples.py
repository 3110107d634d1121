"""The example programs, and the commands and C snippets in the README and the docs."""

import ctypes
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["FXCC_BUILD"])
PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]

# What the docs' C snippets take as given.
SNIPPET_HOST = """#include <fxcc.h>
#include <stdio.h>
#include <string.h>
int main(void) {
    const char *text = "def forward(x: 'f32[batch, 8]'):\\n    return neg(x)\\n";
    fxcc_program *program;
    fxcc_error *error = NULL;
    if (!fxcc_program_create(&program, text, strlen(text), NULL, &error)) {
%s
    }
    return fputs(fxcc_error_message(error), stderr) < 0 || error;
}
"""


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def blocks(language):
    for page in PAGES:
        for block in re.findall(f"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.M):
            yield page.name, block


class Examples(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="fxcc-examples-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        (self.folder / "examples").symlink_to(SOURCE / "examples")
        (self.folder / "build").symlink_to(BUILD)

    def shell(self, command, needs_gpu=False):
        """What needs a GPU gets the mock driver where there is none."""
        variables = {"PATH": f"{BUILD}:{os.environ['PATH']}", "FXCC_CACHE_DIR": "cache"}
        if needs_gpu and not has_gpu():
            variables["LD_LIBRARY_PATH"] = str(BUILD / "tests/cuda")
        done = subprocess.run(
            ["bash", "-ec", command],
            cwd=self.folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, 0, f"{command}\n{done.stderr}")
        return done.stdout

    def test_the_minimal_host(self):
        for device in ["cpu", "emu", *["cuda"] * has_gpu()]:
            printed = self.shell(f"build/examples/host {device}")
            self.assertEqual(printed.splitlines()[1], "0.0321 0.0871 0.2369 0.6439")

    def test_two_ranks_give_the_undivided_result(self):
        for device in ["cpu", "emu", *["cuda"] * has_gpu()]:
            printed = self.shell(f"build/examples/two_ranks {device}").splitlines()
            self.assertEqual(printed[0], "-9 6 3 -6")
            self.assertEqual(printed[-1], "two ranks agree with the undivided graph")

    @unittest.skipUnless((BUILD / "examples/decode").exists(), "no CUDA toolkit")
    def test_the_decode_loop(self):
        printed = self.shell("build/examples/decode examples/sampler.fx", needs_gpu=True)
        steps = [tuple(map(int, line.split())) for line in printed.splitlines()]
        self.assertEqual(len(steps), 8)
        if not has_gpu():
            self.skipTest("it captured and replayed, but only a GPU draws tokens")
        self.assertEqual(len(set(steps)), 8)
        self.assertEqual({tuple(token // 100 for token in step) for step in steps}, {(0, 1, 2, 3)})

    def test_the_commands_that_use_the_examples(self):
        """A page's commands run in order, so one may read what an earlier one wrote."""
        written, count = set(), 0
        for page in PAGES:
            text = page.read_text().replace("\\\n", " ")
            for command in re.findall(r"^ *(?:\./dev(?= run)|build/fxcc|fxcc)( .*)", text, re.M):
                files = set(re.findall(r"[\w/]+\.(?:fxb?|safetensors)\b", command))
                output = set(re.findall(r"(?:-o|--outputs) (\S+)", command))
                read = files - output
                if read and all(name in written or name.startswith("examples/") for name in read):
                    with self.subTest(page=page.name, command=command):
                        self.shell("fxcc" + command, bool(re.search("bench|--tune|cuda", command)))
                    written |= output
                    count += 1
        self.assertGreater(count, 8)

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
                with self.subTest(page=page.name, path=path, anchor=anchor):
                    text = (page.parent / (path or page.name)).read_text().lower()
                    titles = re.findall("^#+ (.*)", text, re.M)
                    anchors = [re.sub(r"[^\w-]", "", title.replace(" ", "-")) for title in titles]
                    self.assertIn(anchor, ["", *anchors])

    def test_the_c_snippets(self):
        for page, block in blocks("c"):
            if "int main" in block:  # the tutorial's, which tests/python/test_docs.py follows
                continue
            with self.subTest(page=page):
                (self.folder / "snippet.c").write_text(SNIPPET_HOST % block)
                self.shell(
                    f"cc -Wall -Werror -I'{SOURCE}/include' snippet.c build/libfxcc.a "
                    "-lm -ldl -pthread && ./a.out",
                    needs_gpu=True,
                )


if __name__ == "__main__":
    unittest.main()
