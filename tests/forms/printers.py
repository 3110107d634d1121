"""Has PyTorch print one function in each of its forms, and says what each must compute."""

import contextlib
import io
import logging
import re
from dataclasses import dataclass, field

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.repro.after_aot import generate_compiler_repro_string
from torch._functorch.partitioners import default_partition
from torch._inductor.decomposition import select_decomp_table
from torch.fx.experimental.proxy_tensor import make_fx


@dataclass
class Printed:
    form: str
    text: str
    inputs: dict
    outputs: dict
    flags: list = field(default_factory=list)


class Wrapper(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def copies(args):
    return [arg.detach().clone() if torch.is_tensor(arg) else arg for arg in args]


def placeholders(module):
    return [node.name for node in module.graph.nodes if node.op == "placeholder"]


def attributes(module):
    targets = [node.target for node in module.graph.nodes if node.op == "get_attr"]
    return {target: getattr(module, target) for target in targets}


def eager(function, names, args, skipped=0):
    """The function's results by position, and its mutated arguments by name."""
    changed = copies(args)
    outputs = {f"out{i + skipped}": result for i, result in enumerate(function(*changed))}
    for name, before, after in zip(names, args, changed, strict=True):
        if not torch.equal(before, after):
            outputs[name] = after
    return outputs


def readable(module, **options):
    return module.print_readable(print_output=False, **options)


def fragment(module):
    """As Inductor comments its kernels."""
    lines = ["# Graph fragment:"]
    for node in module.graph.nodes:
        if node.op == "output":
            lines.append("#   return " + ",".join(f"%{result}" for result in node.args[0]))
        else:
            line = node.format_node(include_tensor_metadata=True)
            if node.op == "placeholder":
                line = re.sub(r"\[num_users=\d+\] = placeholder", " = PlaceHolder", line)
            lines.append(f"#   {line}")
    return "\n".join(lines) + "\n"


def traced(function, args, dynamic):
    mode = "symbolic" if dynamic else "fake"
    module = make_fx(function, tracing_mode=mode)(*copies(args))
    names = placeholders(module)
    inputs = dict(zip(names, args, strict=True)) | attributes(module)
    outputs = eager(function, names, args)
    texts = {
        "readable": readable(module),
        "coloured": readable(module, include_stride=True, include_device=True, colored=True),
        "code": module.code,
        "percent": str(module.graph),
        "fragment": fragment(module),
    }
    return [Printed(form, text, inputs, outputs) for form, text in texts.items()]


def exported(function, args, dynamic):
    shapes = [[{0: torch.export.Dim.AUTO} if arg.dim() else None for arg in args]]
    shapes = (tuple(shapes[0]),) if dynamic else None
    program = torch.export.export(Wrapper(function), tuple(copies(args)), dynamic_shapes=shapes)
    printed = []
    for form, each in [("export", program), ("decomposed", program.run_decompositions())]:
        signature = each.graph_signature
        names = list(signature.user_inputs)
        inputs = dict(zip(names, args, strict=True))
        lifted = signature.inputs_to_lifted_tensor_constants
        inputs |= {name: each.constants[target] for name, target in lifted.items()}
        outputs = eager(function, names, args, len(signature.user_inputs_to_mutate))
        printed.append(Printed(form, str(each), inputs, outputs))
        if form == "decomposed":
            old = f"{readable(each.graph_module)}\nGraph signature: {signature!r}\n"
            printed.append(Printed("one-line signature", old, inputs, outputs))
    return printed


def compiled(function, args, dynamic):
    """The repro file and the log of torch.compile, after Inductor's decompositions."""
    seen = {}

    def compiler(module, examples):
        seen["module"] = module
        seen["repro"] = generate_compiler_repro_string(module, examples)

        def run(values):
            seen["args"] = copies(values)
            return module(*values)

        run._boxed_call = True
        return run

    backend = aot_autograd(
        fw_compiler=compiler,
        decompositions=select_decomp_table(),
        keep_inference_input_mutations=True,
    )
    given = copies(args)
    log = logged(lambda: torch.compile(function, backend=backend, dynamic=dynamic)(*given))
    inputs = dict(zip(placeholders(seen["module"]), seen["args"], strict=True))
    names = [name_of(arg, inputs) for arg in args]
    outputs = eager(function, names, args)
    tensors = {name: value for name, value in inputs.items() if torch.is_tensor(value)}
    tensors |= attributes(seen["module"])
    dims = [f"--dim={name}={value}" for name, value in inputs.items() if name not in tensors]
    return [
        Printed("repro", seen["repro"], tensors, outputs),
        Printed("log", log, tensors, outputs, dims),
    ]


def name_of(tensor, inputs):
    tensors = {name: value for name, value in inputs.items() if torch.is_tensor(value)}
    return next(name for name, value in tensors.items() if torch.equal(value, tensor))


def logged(action):
    torch._dynamo.reset()
    torch._logging.set_logs(graph_code=True, aot_graphs=True)
    stream = io.StringIO()
    loggers = [logging.getLogger(name) for name in list(logging.root.manager.loggerDict)]
    handlers = {
        h for logger in loggers for h in logger.handlers if type(h) is logging.StreamHandler
    }
    before = {handler: handler.setStream(stream) for handler in handlers}
    try:
        with contextlib.redirect_stderr(stream):
            action()
    finally:
        for handler, original in before.items():
            handler.setStream(original)
        torch._logging.set_logs()
    return stream.getvalue()


def joint(function, args, dynamic):
    """The forward and backward graph in one, against autograd's gradients."""
    seen = {}

    def partition(module, *rest, **options):
        seen["text"] = readable(module, include_stride=True, include_device=True)
        seen["names"] = placeholders(module)
        seen["constants"] = attributes(module)
        return default_partition(module, *rest, **options)

    def compiler(module, examples):
        def run(values):
            seen["args"] = copies(values)
            return module(*values)

        run._boxed_call = True
        return run

    leaves = [arg.requires_grad_(arg.is_floating_point()) for arg in copies(args)]
    torch._dynamo.reset()
    backend = aot_autograd(
        fw_compiler=compiler, partition_fn=partition, decompositions=select_decomp_table()
    )
    torch.compile(lambda *leaves: function(*leaves)[0], backend=backend, dynamic=dynamic)(*leaves)
    result = function(*leaves)[0]
    tangent = torch.randn(result.shape, dtype=result.dtype)
    result.backward(tangent)
    inputs = dict(zip(seen["names"], [*seen["args"], tangent], strict=True))
    outputs = {"out0": result.detach()}
    for leaf in leaves:
        used = [i for i, arg in enumerate(seen["args"]) if torch.is_tensor(arg) and arg.equal(leaf)]
        if used and leaf.grad is not None:
            outputs[f"out{1 + used[0]}"] = leaf.grad
    tensors = {name: value for name, value in inputs.items() if torch.is_tensor(value)}
    return [Printed("joint", seen["text"], tensors | seen["constants"], outputs)]
