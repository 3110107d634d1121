# expect: error
def forward(x: "f32[4]", m: "b8[4]"):
    y = index(x, [m])
    return (y,)
