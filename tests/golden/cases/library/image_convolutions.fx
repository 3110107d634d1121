# Windows over a few channels are written out as the rows of a matrix.
# compare: bf16
# dims: h=12 w=9
def forward(x: "bf16[2, 3, h, w]", y: "bf16[2, 3, 12, 18][648, 1, 54, 3]", line: "bf16[2, 2, 31]", small: "bf16[10, 3, 3, 3]", patch: "bf16[16, 3, 6, 6]", taps: "bf16[8, 2, 5]", bias: "bf16[10]"):
    strided = convolution(x, small, bias, [2, 1], [1, 2], [1, 2], False, [0, 0], 1)
    last = convolution(y, small, None, [1, 1], [1, 1], [1, 1], False, [0, 0], 1)
    patches = convolution(y, patch, None, [6, 6], [0, 0], [1, 1], False, [0, 0], 1)
    along = convolution(line, taps, None, [2], [2], [1], False, [0], 1)
    return (strided, last, patches, along)
