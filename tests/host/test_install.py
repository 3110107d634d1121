"""Hosts that are built outside the checkout, from the installed files or as a Meson subproject."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = os.environ["FXCC_BUILD"]
MESON = os.environ["FXCC_MESON"]
SOFTMAX = "0.2500 0.2500 0.2500 0.2500\n0.0321 0.0871 0.2369 0.6439\n"


def run(command, folder, **variables):
    done = subprocess.run(
        ["bash", "-ec", command],
        cwd=folder,
        env=os.environ
        | {"LD_LIBRARY_PATH": ""}
        | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def snippet(language):
    """The first block in that language on the page about installing."""
    page = (SOURCE / "docs/install.md").read_text()
    return re.search(f"```{language}\n(.*?)```", page, re.DOTALL).group(1)


class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="fxcc-install-")
        cls.addClassCleanup(folder.cleanup)
        cls.root = Path(folder.name)
        run(f"'{MESON}' install --no-rebuild -C '{BUILD}' --destdir '{cls.root}'", cls.root)
        cls.lib = cls.find("libfxcc.a").parent
        cls.prefix = cls.find("fxcc.h").parents[1]

    @classmethod
    def find(cls, pattern):
        return next(cls.root.rglob(pattern))

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="fxcc-host-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        shutil.copy(SOURCE / "examples/host.c", self.folder)

    def shell(self, command, **variables):
        return run(
            command,
            self.folder,
            PATH=f"{self.prefix}/bin:{os.environ['PATH']}",
            PKG_CONFIG_PATH=self.lib / "pkgconfig",
            PKG_CONFIG_SYSROOT_DIR=self.root,
            **variables,
        )

    def test_pkg_config(self):
        self.shell(snippet("console").replace("$ ", ""))
        self.assertEqual(self.shell("./host cpu", LD_LIBRARY_PATH=self.lib), SOFTMAX)
        self.assertIn("[libfxcc.so.0]", self.shell("readelf -d host"))
        self.assertEqual(self.shell("./static_host cpu"), SOFTMAX)

    def test_the_command_says_where_its_files_are(self):
        listed = dict(line.split(None, 1) for line in self.shell("fxcc paths").splitlines())
        self.assertEqual(json.loads(self.shell("fxcc paths --json")), listed)
        self.assertEqual(Path(listed["lib"]), self.lib.resolve())
        self.shell(
            'cc -I"$(fxcc paths --only include)" "$(fxcc paths --only examples)/host.c" '
            '-L"$(fxcc paths --only lib)" -lfxcc'
        )
        self.assertEqual(self.shell("./a.out cpu", LD_LIBRARY_PATH=self.lib), SOFTMAX)

    def test_the_header_is_also_cpp(self):
        flags = "-x c++ -std=c++11 -pedantic -Wall -Werror"
        self.shell(f"c++ {flags} host.c $(pkg-config --cflags --libs fxcc)")

    def test_the_libraries_define_what_the_header_declares_and_nothing_else(self):
        header = self.find("fxcc.h").read_text()
        declared = set(re.findall(r"^FXCC_API [^(]*?(\w+)\(", header, re.MULTILINE))
        for flag, library in ("-D", "libfxcc.so"), ("-g", "libfxcc.a"):
            listing = self.shell(f"nm {flag} --defined-only '{self.lib / library}'")
            self.assertEqual(set(re.findall(r" \w (\S+)$", listing, re.MULTILINE)), declared)

    @unittest.skipUnless(shutil.which("cmake"), "no CMake")
    def test_cmake(self):
        static = "add_executable(alone host.c)\ntarget_link_libraries(alone fxcc::static)\n"
        (self.folder / "CMakeLists.txt").write_text(snippet("cmake") + static)
        self.shell(f"cmake -G Ninja -B out -DCMAKE_PREFIX_PATH='{self.prefix}' . && ninja -C out")
        self.assertEqual(self.shell("out/host cpu; out/alone cpu"), 2 * SOFTMAX)

    def test_meson_subproject(self):
        (self.folder / "meson.build").write_text(snippet("meson"))
        ignored = shutil.ignore_patterns(".*", "build*", "tests", "docs", "examples")
        shutil.copytree(SOURCE, self.folder / "subprojects/fxcc", ignore=ignored)
        options = "--buildtype=plain --default-library=static --force-fallback-for=fxcc"
        run(f"'{MESON}' setup out {options} && ninja -C out", self.folder)
        self.assertEqual(self.shell("out/host cpu"), SOFTMAX)

    def commands(self):
        return re.findall(r"^  (\w+) ", self.shell("fxcc --help"), re.MULTILINE)

    def test_the_man_page_has_each_command_and_flag(self):
        sections = self.find("fxcc.1").read_text().replace("\\-", "-").split('.SS "fxcc ')[1:]
        self.assertEqual([re.match(r"\w+", text)[0] for text in sections], self.commands())
        for command, text in zip(self.commands(), sections, strict=True):
            lines = self.shell(f"fxcc {command} --help")
            flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", lines, re.MULTILINE)
            self.assertEqual(re.findall(r"\.TP\n\\fB(?:-\w, )?(--[\w-]+)", text), flags[:-1])

    def test_completion(self):
        def complete(*words):
            return self.shell(
                f"source '{self.find('completions/fxcc')}'; COMP_WORDS=(fxcc {' '.join(words)});"
                f"COMP_CWORD={len(words)}; _fxcc fxcc {words[-1]} {('fxcc', *words)[-2]} || :;"
                'echo "${COMPREPLY[@]}"'
            ).split()

        self.assertEqual(complete("''")[2:], self.commands())
        self.assertEqual(complete("compile", "--em"), ["--emit"])
        self.assertEqual(complete("compile", "--emit", "cu"), ["cuda", "cubin"])
        self.assertEqual(complete("run", "--device", "''"), ["cuda", "emu", "cpu"])
        self.assertEqual(complete("run", "g"), [])


if __name__ == "__main__":
    unittest.main()
