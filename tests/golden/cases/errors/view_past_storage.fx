# expect: error
def forward(x: "f32[4]"):
    y = as_strided(x, [2, 2], [2, 1], 1)
    return (y,)
