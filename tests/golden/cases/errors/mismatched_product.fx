# expect: error
def forward(a: "f32[2, 3]", b: "f32[4, 5]"):
    y = mm(a, b)
    return (y,)
