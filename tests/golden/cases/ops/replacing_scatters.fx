# Of several writes to one element, the last stays.
# input i: range(0, 5)
# input j: range(-5, 5)
# input k: range(0, 8)
# compare: exact
def forward(x: "f32[5, 8]", s: "f32[7, 8]", i: "i64[7, 6]", j: "i64[7]", k: "i64[5, 1]", m: "b8[5]", z: "f32[]"):
    a = scatter(x, 0, i, s)
    b = scatter(x, 0, i, 2.5)
    c = scatter(x, 1, k, -1.0)
    d = index_put(x, [j], s)
    e = index_put(x, [m], z)
    f = index_fill(x, 1, j, 4)
    return (a, b, c, d, e, f)
