# expect: error
def forward(x: "f32[4]"):
    y = add(x, z)
    return (y,)
