def forward(x: "f32[2, 4, 7, 6][168, 1, 24, 4]", w: "f32[6, 2, 3, 2]", g: "f32[2, 6, 4, 3]", points: "f32[8, 4, 1, 1]", h: "f32[2, 8, 7, 6]"):
    _down = convolution_backward(g, x, w, [6], [2, 2], [1, 0], [1, 1], False, [0, 0], 2, [True, True, True])
    _up = convolution_backward(x, g, w, None, [2, 2], [1, 0], [1, 1], True, [0, 0], 2, [True, True, False])
    _each = convolution_backward(contiguous(h, memory_format=torch.channels_last), x, points, None, [1, 1], [0, 0], [1, 1], False, [0, 0], 1, [True, True, False])
    return (_down[0], _down[1], _down[2], _up[0], _up[1], _each[0], _each[1])
