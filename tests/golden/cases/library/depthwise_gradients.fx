# The gradient of a depthwise convolution's input is generated, whatever the stride leaves over.
# dims: h=9 k=5
# dims: h=10 k=5
def forward(x: "f32[2, 8, h, 7]", y: "f32[2, 8, h, 7][56*h, 1, 56, 8]", w: "f32[8, 1, 3, 3]", wide: "f32[8, 1, 5, 2]", same: "f32[2, 8, h, 7]", half: "f32[2, 8, k, 4][32*k, 1, 32, 8]", third: "f32[2, 8, k, 2]", line: "f32[2, 3, 11]", taps: "f32[3, 1, 4]", g: "f32[2, 3, 14]"):
    a = convolution_backward(neg(same), x, w, None, [1, 1], [1, 2], [1, 2], False, [0, 0], 8, [True, False, False])
    b = convolution_backward(half, y, w, None, [2, 2], [1, 1], [1, 1], False, [0, 0], 8, [True, False, False])
    c = convolution_backward(third, x, wide, None, [2, 3], [2, 0], [1, 1], False, [0, 0], 8, [True, False, False])
    d = convolution_backward(g, line, taps, None, [1], [3], [1], False, [0], 3, [True, False, False])
    return (a[0], b[0], c[0], d[0])
