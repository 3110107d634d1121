"""The Python snippets of the docs run as they are."""

import contextlib
import io
import re
import unittest
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"


class Snippets(unittest.TestCase):
    def test_each_runs(self):
        for page in ("python.md", "pytorch.md"):
            snippets = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
            self.assertTrue(snippets)
            for snippet in snippets:
                with self.subTest(page), contextlib.redirect_stdout(io.StringIO()):
                    exec(snippet, {})
