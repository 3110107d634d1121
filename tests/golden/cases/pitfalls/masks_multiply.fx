# A mask multiplies, and does not select: zero times an infinity is NaN, and a zero has a sign.
# compare: exact
# input x: special
# input h: special
def forward(x: "f32[120]", h: "bf16[120]", keep: "b8[120]"):
    a = mul(mul(keep, x), 1.1111111111111112)
    b = mul(mul(keep, h), -1.1111111111111112)
    c = mul(h, mul(_to_copy(keep, dtype=torch.bfloat16), 1.1111111111111112))
    return (a, b, c)
