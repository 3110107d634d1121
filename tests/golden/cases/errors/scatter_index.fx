# expect: error
def forward(x: "f32[4]", s: "f32[3]"):
    i = arange(-1, 2)
    y = scatter_add(x, 0, i, s)
    return (y,)
