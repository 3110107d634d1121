def forward(x: "f32[2, 3]"):
    a = arange(10, -3, -4)
    b = arange(0.5, 3.1, 0.25)
    c = linspace(-1, 2, 7)
    d = eye(3, 4)
    e = new_full(x, [2], 7)
    f = fill(x, 0.1)
    return (a, b, c, d, e, f)
