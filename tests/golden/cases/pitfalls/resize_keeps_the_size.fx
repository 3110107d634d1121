# A scale that rounds to the same size copies.
# dims: n=4
# dims: n=7
def forward(x: "f32[1, 2, 3, n]"):
    a = upsample_bilinear2d(x, None, False, [1.0, 1.2])
    b = upsample_nearest2d(x, None, [1.3, 1.0])
    return (a, b, upsample_linear1d(select(x, 1, 0), None, False, [1.2]))
