# compare: exact
def forward(x: "f32[4, 6][1, 5]", row: "f32[4, 6][0, 2]", y: "i64[2, 3, 4]"):
    z = reshape(permute(y, [2, 0, 1]), [4, 6])
    return (add(x, row), None, add(slice(z, 1, 1, 6, 2), 1), select(x, 0, -1))
