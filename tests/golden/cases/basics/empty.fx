def forward(x: "f32[0, 3]"):
    return (exp(x), sum(x, [0]), sum(x, [1]))
