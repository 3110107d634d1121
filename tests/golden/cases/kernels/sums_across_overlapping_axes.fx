# Sums across rows share the rows' kernel, though one keeps an axis that the other runs over.
# expect: values launches
# graph: sums across overlapping axes
def forward(g: "f32[96, 40, 256]", x: "f32[96, 40, 256]"):
    _product = mul(g, x)
    dx = sub(g, mul(x, sum(_product, [2], True)))
    return (dx, sum(_product, [0, 1]), sum(dx, [0]))
