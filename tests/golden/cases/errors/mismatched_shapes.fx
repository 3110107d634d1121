# expect: error
def forward(x: "f32[4, 8]", y: "f32[4, 7]"):
    z = add(x, y)
    return (z,)
