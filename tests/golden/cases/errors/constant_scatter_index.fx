# expect: error
def forward(x: "f32[4, 8]", s: "f32[4, 1]"):
    y = scatter_add(x, 1, full([4, 1], 9), s)
    return (y,)
