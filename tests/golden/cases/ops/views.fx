# compare: exact
def forward(x: "f32[4, 6, 5]"):
    _parts = split(x, 4, 1)
    a = neg(_parts[1])
    b = neg(unbind(x, 2)[3])
    c = neg(diagonal(x, -1, 0, 2))
    d = neg(unfold(x, 1, 3, 2))
    e = neg(as_strided(x, [3, 7], [2, 5], 11))
    f = neg(flatten(transpose(x, 0, 1), 0, 1))
    g = narrow(x, -1, -3, 2)
    return (a, b, c, d, e, f, g)
