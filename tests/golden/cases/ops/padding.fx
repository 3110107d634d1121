# compare: exact
def forward(x: "f32[2, 3, 4, 5][60, 1, 15, 3]"):
    a = constant_pad_nd(x, [2, -1, 0, 3], 1.5)
    b = constant_pad_nd(x, [-1, -2])
    c = reflection_pad2d(x, [4, 1, 2, 3])
    d = replication_pad2d(x, [2, 0, -1, 3])
    return (a, b, c, d)
