def forward(x: "f32[3, 4]"):
    a = var(x, [1], correction=4)
    b = var(x, [1], correction=9.5)
    c = std(x, [1], correction=1.25)
    d = var(x, False)
    return (a, b, c, d)
