"""examples/generate.c on a bundle of Llama-3.2-1B's shape, beside `fxcc bench` of that bundle.

The weights are random bf16. It needs a GPU, Transformers, and 8 GB in the temporary folder.
"""

import argparse
import itertools
import json
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import transformers

CONTEXT, TOKENS, BENCHED, RUNS = 1024, 1000, 48, 3  # `fxcc bench` times about the first 48 tokens
EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def make_bundle(folder: Path, fxcc: str) -> Path:
    config = transformers.LlamaConfig(
        vocab_size=128256,
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
        tie_word_embeddings=True,
        eos_token_id=None,
    )
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder)
    archive, bundle = folder / "model.pt2", folder / "model.fxb"
    export = [sys.executable, EXAMPLES / "export_generator.py", folder, archive]
    subprocess.run([*map(str, export), f"--context={CONTEXT}"], check=True)
    start = time.perf_counter()
    subprocess.run([fxcc, "compile", archive, "--emit", "bundle", "-o", bundle], check=True)
    print(f"bundle: {bundle.stat().st_size / 1e9:.2f} GB in {time.perf_counter() - start:.1f} s")
    return bundle


def footprint(process: int, bundle: Path) -> str:
    """What is resident of the process, by kind of mapping, and NVIDIA's libraries in it."""
    maps = Path(f"/proc/{process}/smaps").read_text()
    sizes = dict.fromkeys(("bundle", "NVIDIA's files and devices", "all else"), 0)
    for path, size in re.findall(
        r"^\S+-\S+ \S+ \S+ \S+ \d+ *(.*)\n(?:.*\n)*?Rss: *(\d+)", maps, re.M
    ):
        kind = 0 if path == str(bundle) else 1 if re.search("nvidia|libcuda", path) else 2
        sizes[list(sizes)[kind]] += int(size) >> 10
    libraries = sorted(set(re.findall(r"lib(?:cu|nvrtc)\w*", maps)))
    return f"resident MB {sizes}, libraries {libraries}"


def serve(generate: str, bundle: Path) -> None:
    """The host is asked for more tokens than are read, so it is still alive to be looked at."""
    start = time.perf_counter()
    command = [generate, str(bundle), str(CONTEXT - 1), "cuda"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as host:
        assert host.stdin and host.stdout
        host.stdin.write(b"1\n")
        host.stdin.close()
        times: list[float] = []
        while len(times) < TOKENS and (text := host.stdout.read(4096)):
            times += [time.perf_counter()] * text.count(b" ")
        host.send_signal(signal.SIGSTOP)
        memory = footprint(host.pid, bundle)
        host.kill()
    first = statistics.median(b - a for a, b in itertools.pairwise(times[2:BENCHED]))
    mean = (times[TOKENS - 1] - times[2]) / (TOKENS - 3)
    print(
        f"first token after {times[0] - start:.2f} s; a token takes {first * 1e6:.0f} us among "
        f"the first {BENCHED}, {mean * 1e6:.0f} us over {TOKENS}; {memory}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fxcc", default="build/fxcc")
    parser.add_argument("--generate", default="build/examples/generate")
    parser.add_argument("--bundle", type=Path, help="one to use, in place of making it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bundle = options.bundle or make_bundle(Path(folder), options.fxcc)
        timing = json.loads(subprocess.check_output([options.fxcc, "bench", bundle, "--json"]))
        print(
            f"fxcc bench: {timing['microseconds']:.0f} us in {len(timing['kernels'])} kernels and "
            f"{len(timing['library_calls'])} library calls, on {timing['device']}"
        )
        for _ in range(RUNS):
            serve(options.generate, bundle.resolve())


if __name__ == "__main__":
    main()
