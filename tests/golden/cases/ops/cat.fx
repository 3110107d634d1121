# dims: n=3
# dims: n=40
# compare: exact
def forward(a: "bf16[n, 8]", b: "bf16[n, 3]", c: "f32[n, 16][1, n]", e: "bf16[n, 0]"):
    few = cat([a, e, b, c], 1)
    rows = cat([a, neg(a)], 0)
    many = cat([a, b, a, b, a, neg(b), a, b, a, b], -1)
    stacked = stack([b, neg(b)], 1)
    return (few, rows, many, stacked)
