# A 0-d tensor is rounded to the result's dtype before it is used, where a scalar is not.
# compare: exact
# input scale: [1.3]
def forward(x: "bf16[128]", scale: "f32[]"):
    scaled = torch.ops.aten.mul.Tensor(scale, x)
    shifted = torch.ops.aten.add.Tensor(x, scale)
    by_scalar = torch.ops.aten.mul.Tensor(x, 1.3)
    return (scaled, shifted, by_scalar)
