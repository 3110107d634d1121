# expect: graph
import torch

s0 = 5

class Repro(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()

    def forward(self, arg0_1, arg1_1, arg2_1):
        size = arg1_1.size(0)
        mul = torch.ops.aten.mul.Tensor(arg1_1, arg2_1);  arg1_1 = arg2_1 = None
        view = torch.ops.aten.view.default(mul, [size * 6]);  mul = None
        return (view,)

def load_args(reader):
    reader.symint(s0)  # arg0_1
    buf0 = reader.storage(None, 12*s0, device=device(type='cuda', index=0), dtype_hint=torch.float16)
    reader.tensor(buf0, (s0, 6), dtype=torch.float16, is_leaf=True)  # arg1_1
    buf1 = reader.storage(None, 48, device=device(type='cuda', index=0))
    reader.tensor(buf1, (6,), (2,), is_leaf=True)  # arg2_1
load_args._version = 0
