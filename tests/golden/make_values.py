"""Writes the .values file of each golden case from eager PyTorch. It never runs fxcc."""

import argparse
import base64
import json

import torch
import torch._inductor.inductor_prims  # registers the prims that Inductor adds
from case import STORED_ELEMENTS, find_cases
from eager import TORCH_DTYPES, Graph, check_random_stream
from tensors import Tensor


def to_torch(tensor, strides):
    dtype = TORCH_DTYPES[tensor.dtype]
    if not tensor.data.size:
        return torch.empty(tensor.shape, dtype=dtype)
    values = torch.frombuffer(bytearray(tensor.data.tobytes()), dtype=dtype).reshape(tensor.shape)
    if strides is None:
        return values
    own = tuple(slice(1) if stride == 0 else slice(None) for stride in strides)
    laid_out = torch.empty_strided(tensor.shape, strides, dtype=dtype)
    laid_out[own] = values[own]
    if raw_bytes(laid_out) != tensor.data.tobytes():
        raise ValueError("a value case cannot have an input that overlaps itself")
    return laid_out


def raw_bytes(value):
    flat = torch.empty(value.numel(), dtype=value.dtype).copy_(value.reshape(-1))
    return flat.view(torch.uint8).numpy().tobytes()


def stored(value):
    if not isinstance(value, torch.Tensor):
        value = torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
    dtype = next(name for name, known in TORCH_DTYPES.items() if known == value.dtype)
    sample = Tensor.from_bytes(dtype, value.shape, raw_bytes(value)).sample(STORED_ELEMENTS)
    return [dtype, sample.shape, base64.b64encode(sample.data.tobytes()).decode()]


def run_case(case, dims):
    graph = Graph(case.text, dims)
    types, inputs = {}, {}
    for name, dtype, sizes, strides in graph.tensor_parameters():
        types[name] = [dtype, sizes, [at for at, stride in enumerate(strides or []) if not stride]]
        inputs[name] = to_torch(case.make_input(name, *types[name]), strides)
    for key, _ in case.directives:
        if key.startswith("input ") and key.removeprefix("input ") not in inputs:
            raise ValueError(f"'{key}' names no tensor parameter")
    versions = {name: tensor._version for name, tensor in inputs.items()}
    results = {f"out{at}": value for at, value in enumerate(graph.run(inputs))}
    results |= {name: t for name, t in inputs.items() if t._version != versions[name]}
    outputs = {name: stored(value) for name, value in results.items() if value is not None}
    return {"inputs": types, "outputs": outputs}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="parts of case names (default: stale cases)")
    patterns = parser.parse_args().patterns
    check_random_stream()
    torch.set_num_threads(1)
    for case in find_cases(patterns):
        is_fresh = case.values_path.exists() and case.digest() in case.values_path.read_text()
        if "values" not in case.expects or (is_fresh and not patterns):
            continue
        print(case.name, flush=True)
        head = {"digest": case.digest(), "torch": torch.__version__.partition("+")[0]}
        lines = [head] + [run_case(case, dims) for dims in case.sizes]
        case.values_path.write_text("".join(json.dumps(line) + "\n" for line in lines))


if __name__ == "__main__":
    main()
