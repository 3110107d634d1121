# Aligned rows move in packets. Integers widen or wrap, and a dtype converts the operand first.
# input wide: special
# input signs: [1, -1, 1, 1, -1, 3, 1]
# input near: range(0.99, 1.01)
def forward(mask: "b8[5, 520]", wide: "i64[3, 64]", signs: "i8[2, 700]", near: "f32[2, 20000]", d: "f64[4, 3, 20][1, 80, 4]", one: "f32[]", none: "f32[3, 0]"):
    return (
        cumsum(mask, 1),
        cumsum(wide, 1),
        cumprod(signs, 1),
        cumprod(near, 1),
        cumsum(near, 1, dtype=torch.float64),
        cumsum(mul(d, 9), 1, dtype=torch.int32),
        cumprod(d, 2),
        cumsum(one, -1),
        cumsum(none, 1),
    )
