"""PyTorch prints a dozen functions, static and dynamic, in every form. Each
must give eager's values.

Usage: run.py FXCC [FUNCTION...]
"""

import collections
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SKIPPED = 77

if chosen := os.environ.pop("FXCC_PYTHON", None):
    os.execvp(chosen, [chosen, "-B", *sys.argv])
if not all(map(importlib.util.find_spec, ["torch", "safetensors"])):
    print(f"skipped: {sys.executable} lacks PyTorch or safetensors; set FXCC_PYTHON")
    sys.exit(SKIPPED)

import printers  # noqa: E402
import torch  # noqa: E402
import torch.nn.functional as F  # noqa: E402
from safetensors.torch import load_file, save_file  # noqa: E402


def softmax(x, y):
    return (torch.softmax(x * 0.5 + y, -1),)


def layer_norm(x, y):
    return (F.layer_norm(x, x.shape[1:], eps=1e-3) * y,)


def words(x, y):
    return F.gelu(x, approximate="tanh"), torch.div(x * 9, y, rounding_mode="floor")


def masked(x, y):
    values, places = x.masked_fill(y < 0.7, float("-inf")).max(1)
    return values.clamp(min=-5.0), places


def sizes(x, y):
    rows = x.shape[0]
    return (x.reshape(rows * 2, -1)[: rows // 2 + 1] * (1 / rows) + y.sum(),)


def slices(x, y):
    return (torch.cat([x[:, 1::2], y.t()[2:].t()], 1).flip(0),)


def literals(x, y):
    whole = (y * 7).to(torch.int32)
    return (-2.0) ** whole * x, whole + 1, whole + 1.0, -3 % (whole + 1)


def indexed(x, y):
    return (x.gather(1, y.argmax(1, keepdim=True)) + x[y.argmin(0)].sum(),)


def constant(x, y):
    return (x[:, :3] * torch.tensor([1 / 3, -2.0, 1e-6]) + y[:, 3:],)


def moments(x, y):
    variance, mean = torch.var_mean(x * y, 0, correction=0)
    return variance + mean, x.sum()


def narrow(x, y):
    return ((x.to(torch.bfloat16) * y.to(torch.bfloat16)).to(torch.float64) + 1e-5,)


def mutation(x, y):
    before = x * 2
    x[:, 1:].add_(y[:, :-1])
    return (before + x,)


FUNCTIONS = [softmax, layer_norm, words, masked, sizes, slices]
FUNCTIONS += [literals, indexed, constant, moments, narrow, mutation]


def behind(prefix):
    return lambda text: "".join(prefix(i) + line for i, line in enumerate(text.splitlines(True)))


def between_ranks(text):
    """Another rank logs a different graph at the same time."""
    stamp = "[rank{0}]:V0102 03:04:05.{1:06} 4{0} fx.py:9] [0/0] [__aot_graphs] "
    lines = zip(text.replace("aten.", "other.").splitlines(), text.splitlines(), strict=True)
    return "".join(
        f"{stamp.format(rank, i)}{line}\n"
        for i, pair in enumerate(lines)
        for rank, line in enumerate(pair)
    )


# Each text is also read in one of these, in turn.
WRAPPINGS = {
    "comments": behind(lambda i: "# "),
    "numbered lines": behind(lambda i: f"{i + 1:4}  "),
    "timestamps": behind(lambda i: f"2025-01-02T03:04:{i % 60:02}.5Z "),
    "ranks": between_ranks,
    "TORCH_TRACE": behind(lambda i: "\t"),
    "Markdown": lambda text: f"It's slow (see below):\n\n```python\n{text}\n```\n\nAny ideas?",
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "web page": lambda text: "\ufeff" + text.replace(" ", "\u00a0").rstrip(),
    "no indentation": lambda text: "\n".join(line.strip() for line in text.splitlines()),
    "tabs": lambda text: text.replace("    ", "\t"),
    "reflowed": lambda text: text if "[target=" in text else reflowed(text),
}


def reflowed(text):
    """As a formatter would: each statement and each argument of an op on a line of its own."""
    lines = []
    for line in text.splitlines():
        call, _, frees = line.partition(";  ")
        head, is_op, rest = call.partition(" = torch.ops.")
        if is_op and '"' not in rest and not line.lstrip().startswith(("#", "V", "I")):
            rest = rest.replace("(", "(\n", 1).replace(", ", ",\n").replace(" = ", "=")
            lines += [f"{head} = (\ntorch.ops.{rest}\n)", frees]
        else:
            lines.append(line)
    return "\n".join(lines)


def mismatch(fxcc, folder, printed, text):
    (folder / "graph").write_bytes(text if isinstance(text, bytes) else text.encode())
    save_file({k: v.contiguous().clone() for k, v in printed.inputs.items()}, folder / "in")
    command = [fxcc, "run", "graph", "--device", "cpu", "--inputs", "in", "-o", "out"]
    done = subprocess.run(
        [*command, *printed.flags], cwd=folder, capture_output=True, text=True, check=False
    )
    if done.returncode:
        return done.stderr
    found = load_file(folder / "out")
    try:
        expected = printed.outputs
        torch.testing.assert_close({k: found.get(k) for k in expected}, expected)
    except (AssertionError, TypeError) as error:
        return str(error)
    return None


def main():
    fxcc, names = os.path.abspath(sys.argv[1]), sys.argv[2:]
    torch.manual_seed(0)
    torch.set_num_threads(1)
    passed, failed, turn = collections.Counter(), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        for function in [f for f in FUNCTIONS if f.__name__ in names or not names]:
            for dynamic in [False, True]:
                args = torch.randn(10, 6), torch.rand(10, 6) + 0.5
                makers = [printers.traced, printers.exported, printers.compiled]
                makers += [printers.joint] * (function is not mutation)
                for printed in [p for make in makers for p in make(function, args, dynamic)]:
                    wrapping = list(WRAPPINGS)[turn % len(WRAPPINGS)]
                    texts = {"plain": printed.text, wrapping: WRAPPINGS[wrapping](printed.text)}
                    turn += 1
                    for how, text in texts.items():
                        problem = mismatch(fxcc, Path(folder), printed, text)
                        passed[printed.form] += not problem
                        failed += bool(problem)
                        if problem:
                            case = f"{function.__name__}, {dynamic=}, {printed.form}, {how}"
                            print(f"FAILED {case}:\n{problem}", flush=True)
                turn += 1
    print(f"{passed.total()} passed, {failed} failed: {dict(passed)}")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main())
