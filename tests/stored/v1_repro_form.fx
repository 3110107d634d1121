s0 = 5
def forward(
    arg0_1: "Sym(s0)",
    arg1_1: "f16[s0, 6]",
    arg2_1: "f32[6][2]",
):
    size = arg1_1.size(0)
    mul = mul(arg1_1, arg2_1)
    view = view(mul, [size * 6])
    return [view]
