"""Runs the Python module's tests, or says why it cannot. build/python must be on PYTHONPATH."""

import importlib.util
import os
import sys
import tempfile
import unittest
from pathlib import Path

SKIPPED = 77

if chosen := os.environ.pop("FXCC_PYTHON", None):
    os.execvp(chosen, [chosen, "-B", *sys.argv])
if importlib.util.find_spec("torch") is None:
    print(f"skipped: {sys.executable} has no PyTorch; set FXCC_PYTHON to one that has")
    sys.exit(SKIPPED)

# The ranks of a distributed test import this file again.
if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["FXCC_CACHE_DIR"] = cache
        folder = str(Path(__file__).parent)
        unittest.main(module=None, argv=["run.py", "discover", "-v", "-s", folder, *sys.argv[1:]])
