"""Seeds the fuzz targets from the project's own examples, and runs one after the other."""

import argparse
import json
import re
import shutil
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

HERE = Path(__file__).parent
LARGEST_SEED = 2000


def graph_seeds():
    files = [*HERE.glob("graphs/*"), *HERE.parent.glob("golden/cases/*/*.fx")]
    texts = [path.read_text() for path in sorted(files)]
    texts += line_seeds(texts)
    seeds = [text.encode() for text in texts if len(text) <= LARGEST_SEED]
    return [*seeds, texts[0].encode("utf-16"), texts[0].replace("\n", "\x1b[0m\r\n").encode()]


def line_seeds(texts):
    """Graphs of one node run far faster than whole cases, and the op families are all in them."""
    seeds = []
    for text in texts:
        head, found, body = text[text.find("def forward") :].partition("):\n")
        for line in body.splitlines() if found and len(head) < LARGEST_SEED // 4 else []:
            name, equals, _ = line.strip().partition(" = ")
            if equals and name.isidentifier():
                seeds.append(f"{head}):\n{line}\n    return {name}\n")
    return seeds


def tensor_seeds():
    header = {
        "__metadata__": {"format": "pt"},
        "x": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [0, 12]},
        "mask": {"dtype": "BOOL", "shape": [], "data_offsets": [12, 13]},
    }
    text = json.dumps(header).encode()
    seeds = [struct.pack("<Q", len(text)) + text + bytes(range(13))]
    for version, length, dtype, order in [(1, "<H", "<f4", False), (2, "<I", ">i4", True)]:
        text = repr({"descr": dtype, "fortran_order": order, "shape": (2, 3)}).encode()
        start = b"\x93NUMPY" + bytes([version, 0]) + struct.pack(length, len(text))
        seeds.append(start + text + bytes(range(24)))
    return seeds


def archive_seeds():
    """Each stored archive as it is, and as an object of its members, as archives/ has others."""
    seeds = [path.read_bytes() for path in sorted(HERE.glob("archives/*"))]
    for path in sorted(HERE.parent.glob("stored/*.pt2")):
        with zipfile.ZipFile(path) as archive:
            members = {
                name: json.loads(data) if name.endswith(".json") else "w" * len(data)
                for name in archive.namelist()
                if (data := archive.read(name)) and re.search("/(models|weights|constants)/", name)
            }
        seeds += [path.read_bytes(), json.dumps(members, separators=(",", ":")).encode()]
    return seeds


def bundle_seeds():
    return [path.read_bytes() for path in sorted(HERE.parent.glob("bundles/*.fxb"))]


def main():
    seeders = {
        "archive": archive_seeds,
        "bundle": bundle_seeds,
        "graph": graph_seeds,
        "tensors": tensor_seeds,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--only", choices=seeders, action="append")
    parser.add_argument("--seconds", type=int, help="search this long, and keep the corpus")
    options = parser.parse_args()
    for name in options.only or seeders:
        corpus = options.build / f"corpus-{name}"
        if not options.seconds:
            shutil.rmtree(corpus, ignore_errors=True)
        corpus.mkdir(exist_ok=True)
        for number, seed in enumerate(seeders[name]()):
            (corpus / f"seed-{number}").write_bytes(seed)
        short = ["-seed=1", "-runs=5000", "-verbosity=0"]
        length = [f"-max_total_time={options.seconds}"] if options.seconds else short
        command = [options.build / "tests/fuzz" / f"fuzz_{name}", corpus, *length]
        flags = ["-timeout=60", "-print_final_stats=1", f"-artifact_prefix={options.build}/"]
        if status := subprocess.run([*command, *flags], check=False).returncode:
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
