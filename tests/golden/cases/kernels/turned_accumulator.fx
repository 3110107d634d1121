# Scatters along the fastest dimensions add into a sum that has its channels fastest.
# input rows: range(0, 9)
# input left: range(0, 13)
# input right: range(-13, 13)
# input g: [1, 0.5, -0.25, 2, 0, -1, 0.75]
def forward(g: "f32[2, 16, 18, 27]", rows: "i64[18, 1]", left: "i64[27]", right: "i64[27]", base: "f32[2, 16, 9, 13]"):
    _sum = add(index_put(base, [None, None, rows, left], g, True), index_put(zeros_like(base), [None, None, rows, right], mul(g, 2), True))
    return (relu(_sum), sum(slice(_sum, 1, 3), [0, 2, 3]))
