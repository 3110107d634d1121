# compare: exact
def forward(x: "f32[6, 10]", s: "f32[6, 3]", r: "f32[10]", d: "f32[6]"):
    a = slice_scatter(x, s, 1, 1, 9, 3)
    b = select_scatter(x, r, 0, -2)
    c = as_strided_scatter(x, s, [6, 3], [9, 2], 4)
    e = diagonal_scatter(x, d, 2)
    f = copy(slice(x, 1, 2, 5), s)
    return (a, b, c, e, f)
