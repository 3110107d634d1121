"""Runs the command in an empty folder, as a user does."""

import ctypes
import json
import math
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

FXCC = os.path.abspath(os.environ.get("FXCC", "build/fxcc"))
STAND_IN = os.path.abspath(os.environ.get("FXCC_STAND_IN", "build/tests/cli/fxcc_stand_in"))
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
CODES = {
    "BOOL": "B",
    "I8": "b",
    "I16": "h",
    "I32": "i",
    "I64": "q",
    "F16": "e",
    "F32": "f",
    "F64": "d",
}

NEGATE = 'def forward(x: "f32[rows, 3]"):\n    y = neg(x)\n    return (y,)\n'
SOFTMAX = """def forward(x: "f32[rows, 64]"):
    top = amax(x, [-1], True)
    e = exp(sub(x, top))
    y = div(e, sum(e, [-1], True))
    return (y,)
"""


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def file_bytes(header, payload):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + payload


def encode(**tensors):
    """Each tensor is (dtype, shape, values)."""
    header, payload = {"__metadata__": {"format": "pt"}}, b""
    for name, (dtype, shape, values) in tensors.items():
        data = struct.pack(f"<{len(values)}{CODES[dtype]}", *values)
        span = [len(payload), len(payload) + len(data)]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": span}
        payload += data
    return file_bytes(header, payload)


def decode(raw):
    start = 8 + struct.unpack_from("<Q", raw)[0]
    tensors, covered = {}, start
    for name, entry in json.loads(raw[8:start]).items():
        first, last = (start + offset for offset in entry["data_offsets"])
        code = CODES[entry["dtype"]]
        assert first == covered and first % struct.calcsize(code) == 0
        values = struct.unpack(f"<{math.prod(entry['shape'])}{code}", raw[first:last])
        tensors[name] = (entry["dtype"], entry["shape"], list(values))
        covered = last
    assert covered == len(raw)
    return tensors


class CommandTest(unittest.TestCase):
    program = FXCC

    def temporary_folder(self):
        folder = tempfile.TemporaryDirectory(prefix="fxcc-cli-")
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def setUp(self):
        self.folder = self.temporary_folder()
        self.environment = os.environ | {"FXCC_CACHE_DIR": str(self.temporary_folder())}

    def write(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def listing(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}

    def attempt(self, *words, env=None, **keywords):
        keywords = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | keywords
        if "input" not in keywords:
            keywords["stdin"] = subprocess.DEVNULL
        return subprocess.run(
            [self.program, *map(str, words)],
            cwd=self.folder,
            env=self.environment | (env or {}),
            timeout=200,
            check=False,
            **keywords,
        )

    def fxcc(self, *words, **keywords):
        done = self.attempt(*words, **keywords)
        self.assertEqual(done.returncode, 0, done.stderr or done.stdout)
        return done.stdout

    def refuses(self, status, cause, *words, **keywords):
        """It fails, names the cause, and leaves the folder as it was."""
        before = self.listing()
        done = self.attempt(*words, **keywords)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertRegex(done.stderr, f"error: .*{cause}")
        self.assertEqual(self.listing(), before)
        return done

    def results(self, graph, *words, device="cpu", **inputs):
        flags = ["--inputs", self.write("in", encode(**inputs))] if inputs else []
        self.fxcc("run", self.write("g.fx", graph), "--device", device, "-o", "out", *flags, *words)
        return decode((self.folder / "out").read_bytes())
