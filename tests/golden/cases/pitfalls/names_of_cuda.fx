# Nodes named as keywords, macros, built-ins, the prelude's functions and the emitter's variables.
# compare: f32
# schedule: row splits=2
def forward(x: "f32[3, 40]", int: "f32[40]", threadIdx: "f64[3, 1]"):
    float = torch.ops.aten.mul.Tensor(x, int)
    NULL = torch.ops.aten.tanh.default(float)
    inner = torch.ops.aten.add.Tensor(NULL, x)
    load = torch.ops.aten.cos.default(inner)
    element = torch.ops.aten.sub.Tensor(load, NULL)
    expf = torch.ops.aten.exp.default(element)
    linux = torch.ops.aten.exp.default(expf)
    __syncthreads = torch.ops.aten.neg.default(linux)
    in_x = torch.ops.aten.maximum.default(__syncthreads, x)
    _1 = torch.ops.aten.sin.default(in_x)
    sum = torch.ops.aten.sum.dim_IntList(_1, [1], True)
    control = torch.ops.aten.mul.Tensor(sum, threadIdx)
    exp = torch.ops.aten.exp.default(control)
    float_v2 = torch.ops.aten.exp.default(exp)
    of_tile = torch.ops.aten.log.default(float_v2)
    return (of_tile, _1)
