"""fxcc explain --html, and the reasons that explain gives."""

import json
import re
import shutil
import subprocess
import unittest
from html.parser import HTMLParser

from command import CommandTest

# Sums along the rows and across them, in one read.
BOTH_WAYS = """def forward(x: "f32[8192, 512]"):
    along = sum(x, [1], True)
    y = sub(x, along)
    across = sum(y, [0])
    return (y, across)
"""
MARKUP = "</code></pre><img src=x onerror='alert(1)'>&copy;"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append(dict(attributes, tag=tag))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute, of_class=""):
        return [
            element[attribute].strip()
            for element in self.elements
            if attribute in element and of_class in element.get("class", "")
        ]


class Explaining(CommandTest):
    def setUp(self):
        super().setUp()
        self.graph = self.write("g.fx", BOTH_WAYS)

    def test_a_kernel_that_finishes_partial_sums_has_a_reason(self):
        report = json.loads(self.fxcc("explain", self.graph, "--json"))
        self.assertEqual(len(report["kernels"]), 2)
        [boundary] = report["boundaries"]
        self.assertIn("partial sums", boundary["reason"])
        self.assertEqual((boundary["from_step"], boundary["to_step"]), (0, 1))

    def test_the_page_links_lines_kernels_and_code(self):
        self.fxcc("explain", self.graph, "--html", "-o", "page.html")
        page = Page((self.folder / "page.html").read_text())
        self.assertEqual(page.values("data-steps", "line"), ["", "0", "0", "0 1", "", ""])
        self.assertEqual(page.values("data-steps", "edge"), ["0 1"])
        self.assertEqual(set(page.values("href")), {"#step-0", "#step-1"})
        self.assertLessEqual({"step-0", "step-1"}, set(page.values("id")))
        self.assertEqual(page.values("src"), [])
        self.assertIn("only finishes them", page.text)
        source = self.fxcc("compile", self.graph)
        kernels = re.findall(r'^extern "C".*?^}', source, re.DOTALL | re.MULTILINE)
        self.assertEqual([kernel in page.text for kernel in kernels], [True, True])

    def test_text_from_the_graph_stays_text(self):
        graph = f'def forward(x: "f32[2]"):\n  a = _assert_scalar(1 < 2, "{MARKUP}")\n  return -x\n'
        page = Page(self.fxcc("explain", self.write("<img src=y>", graph), "--html"))
        self.assertEqual(page.values("src"), [])
        self.assertIn(MARKUP, page.text.replace("\\'", "'"))
        self.assertIn("<img src=y> on sm_90", page.text)

    def test_a_graph_with_no_kernels(self):
        page = Page(self.fxcc("explain", "-", "--html", input="def forward():\n  return ()\n"))
        self.assertIn("0 kernels", page.text)
        self.refuses(2, "not both", "explain", self.graph, "--html", "--json")

    @unittest.skipUnless(shutil.which("chromium"), "there is no chromium")
    def test_a_browser_marks_the_chosen_step(self):
        self.fxcc("explain", self.graph, "--html", "-o", "page.html")
        flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
        flags += [f"--user-data-dir={self.temporary_folder()}", "--no-proxy-server"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND"]
        address = (self.folder / "page.html").as_uri() + "#step-1"
        done = subprocess.run(["chromium", *flags, address], capture_output=True, timeout=200)
        chosen = Page(done.stdout.decode()).values("data-steps", "chosen")
        self.assertEqual(chosen, ["0 1", "1", "0 1", "1", "1"])


if __name__ == "__main__":
    unittest.main()
