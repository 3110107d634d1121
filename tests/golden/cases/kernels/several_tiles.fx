# Operands with the same strides each go through a tile, in packets or element by element.
# compare: bf16
def forward(a: "bf16[3, 40, 72]", b: "bf16[3, 40, 72]", c: "bf16[3, 72, 40]", d: "bf16[3, 72, 40]", odd: "f32[3, 64, 49]", even: "f32[3, 49, 64]"):
    total = add(add(mul(c, d), transpose(a, 1, 2)), transpose(b, 1, 2))
    back = clone(transpose(total, 1, 2), memory_format=torch.contiguous_format)
    mixed = add(odd, transpose(even, 1, 2))
    return (total, back, mixed, neg(mixed))
