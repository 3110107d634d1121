def forward(e: "f32[0, 3]", s: "f32[]"):
    a = mean(e, [0])
    b = var_mean(e, [0], correction=0)[0]
    c = prod(e, 0)
    d = all(e, 0)
    f = amax(s, [0])
    g = _softmax(e, 0, False)
    return (a, b, c, d, f, g)
