"""Runs the golden cases through the fxcc command, on every device that this machine has."""

import argparse
import base64
import ctypes
import difflib
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tensors
from case import SEED, STORED_ELEMENTS, TEXT_SUFFIXES, find_cases
from compare import differences

# With few multiprocessors, small tensors make blocks loop; with many, they are split.
SMALL_GPU = ["--arch", "sm_80", "--multiprocessors", "2"]


class MismatchError(Exception):
    pass


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def dim_flags(dims):
    return [word for dim in dims for word in ("--dim", dim)]


def launch_lines(report):
    """Each launch's name and grid, then the schedules of the kernels in it."""
    for step in sorted(report["kernels"] + report["library_calls"], key=lambda step: step["step"]):
        if "blocks" not in step:
            yield f"  {step['name']}"
            continue
        shared = f", {step['shared_bytes']} B shared" if step["shared_bytes"] else ""
        yield f"  {step['name']}: {step['blocks']} x {step['threads']}{shared}"
        yield from (f"    {part['schedule']}" for part in step["parts"])


class Checker:
    """Checks one case."""

    def __init__(self, case, options, scratch):
        self.case, self.options, self.scratch = case, options, Path(scratch)
        self.compiled = set()

    def attempt(self, command, *flags, text=None):
        return subprocess.run(
            [self.options.fxcc, command, "-" if text else self.case.path.name, *map(str, flags)],
            input=text,
            cwd=self.case.path.parent,
            env=os.environ | {"FXCC_CACHE_DIR": str(self.scratch / "cache")},
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )

    def fxcc(self, *arguments, text=None):
        done = self.attempt(*arguments, text=text)
        if done.returncode:
            raise MismatchError(f"exit status {done.returncode}\n{done.stderr}")
        return done.stdout

    def expect_text(self, form, text, may_refresh=True):
        path = self.case.path.with_suffix(TEXT_SUFFIXES[form])
        if self.options.refresh and may_refresh:
            path.write_text(text)
        golden = path.read_text() if path.exists() else ""
        if text != golden:
            lines = difflib.unified_diff(golden.splitlines(), text.splitlines(), lineterm="", n=1)
            shown = "\n".join(list(lines)[2:40])
            raise MismatchError(f"if this change is intended, run ./dev goldens\n{shown}")

    def check_emitted(self, form):
        flags = dim_flags(self.case.sizes[0])
        text = self.fxcc("compile", "--emit", "cuda" if form == "source" else form, *flags)
        self.expect_text(form, text[text.index("// Nodes:") :] if form == "cuda" else text)

    def check_launches(self):
        lines = []
        for title, text, flags in self.case.graphs():
            report = self.fxcc("explain", "--json", *flags, text=text)
            lines += [title, *launch_lines(json.loads(report))]
        if not lines:
            raise MismatchError("no line starts with '# graph: '")
        self.expect_text("launches", "".join(f"{line}\n" for line in lines))

    def check_error(self, device):
        flags = dim_flags(self.case.sizes[0])
        output = self.scratch / "unwanted"
        done = self.attempt("run", "--device", device, "--seed", SEED, "-o", output, *flags)
        if not done.returncode or output.exists():
            raise MismatchError("the run should fail, and leave no output file")
        self.expect_text("error", f"{done.stderr}exit status {done.returncode}\n", device == "cpu")

    def stored_run(self, index):
        path = self.case.values_path
        lines = path.read_text().splitlines() if path.exists() else ["{}"]
        if json.loads(lines[0]).get("digest") != self.case.digest():
            raise MismatchError("its values are missing or stale; run ./dev goldens --values")
        return json.loads(lines[1 + index])

    def check_values(self, index, device, flags):
        """PyTorch's values are a sample, so kernels must also match the evaluator in full."""
        stored = self.stored_run(index)
        inputs, reference = self.scratch / f"inputs{index}", self.scratch / f"reference{index}"
        if not inputs.exists():
            types = stored["inputs"].items()
            tensors.save(inputs, {name: self.case.make_input(name, *spec) for name, spec in types})
        common = ["--seed", SEED, "--inputs", inputs, *dim_flags(self.case.sizes[index])]
        if not reference.exists():
            self.fxcc("run", "--device", "cpu", "-o", reference, *common)
        output = reference if device == "cpu" else self.scratch / "outputs"
        if device != "cpu":
            self.fxcc("run", "--device", device, "-o", output, *common, *flags)

        found, mode = tensors.load(output), (self.case.all("compare") or [None])[0]
        wanted = {
            name: tensors.Tensor.from_bytes(dtype, shape, base64.b64decode(data))
            for name, (dtype, shape, data) in stored["outputs"].items()
        }
        sampled = {name: tensor.sample(STORED_ELEMENTS) for name, tensor in found.items()}
        problems = [f"against PyTorch: {line}" for line in differences(wanted, sampled, mode)]
        for line in differences(tensors.load(reference), found, mode):
            problems.append(f"against the evaluator: {line}")
        if problems:
            raise MismatchError("\n".join(problems))

    def check_nvrtc(self, flags):
        source = self.fxcc("compile", *flags)
        if "__global__" in source and source not in self.compiled:
            self.fxcc("compile", "--emit", "cubin", "-o", self.scratch / "cubin", *flags)
            self.compiled.add(source)

    def checks(self):
        """Yields (what it needs, words for its title, function, arguments)."""
        case = self.case
        for form in case.expects:
            if form == "error":
                for device in ("cpu", "emu", "cuda"):
                    yield device, [form, device], self.check_error, [device]
            elif form == "launches":
                yield "text", [form], self.check_launches, []
            elif form != "values":
                yield "text", [form], self.check_emitted, [form]
        if self.options.refresh or not {"values", "cuda", "source"} & set(case.expects):
            return
        forced = [["--schedule", schedule] for schedule in case.all("schedule")]
        for index, dims in enumerate(case.sizes):
            for flags in [[], SMALL_GPU, *forced]:
                words = [*dims, *flags]
                yield "nvrtc", ["nvrtc", *words], self.check_nvrtc, [dim_flags(dims) + flags]
            runs = [("cpu", []), ("emu", SMALL_GPU)]
            runs += [(device, flags) for device in ("emu", "cuda") for flags in [[], *forced]]
            for device, flags in runs if "values" in case.expects else []:
                yield device, [device, *dims, *flags], self.check_values, [index, device, flags]


def check_case(case, options):
    """Returns the verdict, the title and any explanation of each check."""
    results = []
    with tempfile.TemporaryDirectory(prefix="fxcc-golden-") as scratch:
        for need, words, check, arguments in Checker(case, options, scratch).checks():
            title = f"{case.name} ({' '.join(words)})"
            if options.only and need not in options.only:
                continue
            if need == "cuda" and not options.has_gpu:
                results.append(("skipped", title, ""))
                continue
            try:
                check(*arguments)
                results.append(("passed", title, ""))
            except (MismatchError, subprocess.TimeoutExpired) as problem:
                results.append(("failed", title, str(problem)))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="parts of case names (default: all cases)")
    parser.add_argument("--fxcc", default="build/fxcc", type=os.path.abspath)
    parser.add_argument("--only", action="append", choices=["text", "nvrtc", "cpu", "emu", "cuda"])
    parser.add_argument("--refresh", action="store_true", help="rewrite the expected texts")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    options.has_gpu = has_gpu()
    counts = dict.fromkeys(["passed", "failed", "skipped"], 0)
    with ThreadPoolExecutor(options.jobs) as pool:
        for results in pool.map(lambda c: check_case(c, options), find_cases(options.patterns)):
            for verdict, title, explanation in results:
                counts[verdict] += 1
                if verdict == "failed":
                    print(f"FAILED {title}: {explanation.rstrip()}", flush=True)
    if counts["skipped"]:
        print(f"There is no GPU here, so {counts['skipped']} GPU runs were skipped.")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
