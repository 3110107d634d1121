# An RMS norm in the form of PyTorch's fx_graph_runnable.py, without its settings and its main.
import torch


class Repro(torch.nn.Module):
    def forward(self, arg0_1, arg1_1):
        pow_1 = torch.ops.aten.pow.Tensor_Scalar(arg0_1, 2)
        mean = torch.ops.aten.mean.dim(pow_1, [-1], True)
        add = torch.ops.aten.add.Tensor(mean, 1e-06)
        rsqrt = torch.ops.aten.rsqrt.default(add)
        mul = torch.ops.aten.mul.Tensor(arg0_1, rsqrt)
        mul_1 = torch.ops.aten.mul.Tensor(mul, arg1_1)
        return (mul_1,)


def load_args(reader):
    buf0 = reader.storage(None, 65536, dtype_hint=torch.bfloat16)
    reader.tensor(buf0, (32, 1024), dtype=torch.bfloat16, is_leaf=True)  # arg0_1
    buf1 = reader.storage(None, 2048, dtype_hint=torch.bfloat16)
    reader.tensor(buf1, (1024,), dtype=torch.bfloat16, is_leaf=True)  # arg1_1
