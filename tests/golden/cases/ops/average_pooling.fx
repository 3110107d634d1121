def forward(x: "f32[2, 3, 9, 11][297, 1, 33, 3]", g: "f32[2, 3, 5, 6]", h: "f32[2, 3, 4, 3]"):
    a = avg_pool2d(x, [3, 3], [2, 2], [1, 1])
    b = avg_pool2d(x, [2, 2], [], [0, 0], True, False)
    c = avg_pool2d(x, [7, 6], [2, 3], [3, 1], False, False)
    d = _adaptive_avg_pool2d(x, [4, 3])
    e = avg_pool2d_backward(g, x, [3, 3], [2, 2], [1, 1], False, False, None)
    f = _adaptive_avg_pool2d_backward(h, x)
    return (a, b, c, d, e, f)
