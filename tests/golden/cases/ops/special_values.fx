# input x: special
# input y: special
# compare: exact
def forward(x: "f32[120]", y: "f32[120]"):
    a = nan_to_num(x)
    b = sign(x)
    c = signbit(x)
    d = copysign(x, y)
    e = isfinite(x)
    f = round(x)
    g = masked_fill(x, isinf(y), 2.5)
    return (a, b, c, d, e, f, g)
