"""The list of ops, and the table of them in the docs. --rewrite rewrites that table."""

import re
import subprocess
import sys
import unittest
from pathlib import Path

from command import FXCC, CommandTest

PAGE = Path(__file__).resolve().parents[2] / "docs" / "ops.md"
TABLE = re.compile(r"^\| Family \| Ops \|\n(\|.*\n)*", re.MULTILINE)


def table_of(listing):
    families = {}
    for line in listing.splitlines():
        family, name = line.split("\t")[:2]
        families.setdefault(family, set()).add(f"`{name}`")
    rows = (f"| {family} | {' '.join(sorted(names))} |\n" for family, names in families.items())
    return "| Family | Ops |\n|---|---|\n" + "".join(rows)


class Ops(CommandTest):
    def test_lists_forms_but_no_inner_ops(self):
        listing = self.fxcc("ops")
        self.assertIn("\nview\tpermute\tTensor self, ints dims\n", listing)
        self.assertNotIn("$", listing)

    def test_the_docs_hold_the_same_ops(self):
        self.assertEqual(TABLE.search(PAGE.read_text())[0], table_of(self.fxcc("ops")))


if __name__ == "__main__":
    if sys.argv[1:] == ["--rewrite"]:
        table = table_of(subprocess.check_output([FXCC, "ops"], text=True))
        PAGE.write_text(TABLE.sub(lambda _: table, PAGE.read_text()))
    else:
        unittest.main()
