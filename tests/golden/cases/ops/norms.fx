def forward(x: "f32[3, 6, 10]", g: "f32[3, 6, 10]", w: "f32[10]", c: "f32[6]"):
    _layer = native_layer_norm(x, [10], w, None, 1e-05)
    _back = native_layer_norm_backward(g, x, [10], _layer[1], _layer[2], w, None, [True, True, False])
    a = _layer[0]
    b = _back[0]
    d = _back[1]
    e = native_group_norm(x, c, c, 3, 6, 10, 2, 1e-05)[0]
    f = _native_batch_norm_legit_functional(x, c, None, c, exp(c), True, 0.1, 1e-05)[4]
    h = linalg_vector_norm(x, 2, [0, 2])
    return (a, b, d, e, f, h)
