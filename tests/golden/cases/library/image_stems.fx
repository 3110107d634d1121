# Of a large window over a few channels, the rows are written out. So they are for a weight's gradient.
# compare: bf16
def forward(x: "bf16[2, 3, 11, 13]", y: "bf16[2, 3, 11, 13][429, 1, 39, 3]", w: "bf16[4, 3, 7, 7]", small: "bf16[4, 3, 3, 3]", g: "bf16[2, 4, 6, 7]", clip: "bf16[1, 3, 4, 7, 9]", cube: "bf16[2, 3, 2, 4, 3]"):
    planes = convolution(x, w, None, [2, 1], [3, 2], [1, 2], False, [0, 0], 1)
    pixels = convolution(y, w, None, [2, 2], [3, 3], [1, 1], False, [0, 0], 1)
    frames = convolution(clip, cube, None, [1, 2, 2], [1, 0, 1], [2, 1, 1], False, [0, 0, 0], 1)
    a = convolution_backward(g, x, w, None, [2, 2], [3, 3], [1, 1], False, [0, 0], 1, [False, True, False])
    b = convolution_backward(g, y, w, None, [2, 2], [3, 3], [1, 1], False, [0, 0], 1, [False, True, False])
    c = convolution_backward(g, x, small, None, [2, 2], [1, 1], [1, 1], False, [0, 0], 1, [False, True, False])
    d = convolution_backward(g, y, small, None, [2, 2], [1, 1], [1, 1], False, [0, 0], 1, [False, True, False])
    return (planes, pixels, frames, a[1], b[1], c[1], d[1])
