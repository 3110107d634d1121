# Row-major operands pass through channels-last kernels and calls.
# compare: f16
# dims: h=7 w=9
# dims: h=2 w=1
def forward(x: "f16[2, 8, h, w]", wide: "f16[16, 8, 1, 1]", taps: "f16[16, 1, 5, 3]", bias: "f16[16]", dense: "f16[8, 16, 3, 3]"):
    _spread = relu(convolution(x, wide, None, [1, 1], [0, 0], [1, 1], False, [0, 0], 1))
    each = convolution(_spread, taps, None, [1, 1], [2, 1], [1, 1], False, [0, 0], 16)
    twice = convolution(x, taps, bias, [2, 2], [4, 1], [2, 1], False, [0, 0], 8)
    mixed = convolution(each, dense, None, [1, 1], [1, 1], [1, 1], False, [0, 0], 1)
    return (each, twice, mixed)
