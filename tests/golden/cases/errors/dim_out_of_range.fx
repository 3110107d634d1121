# expect: error
def forward(x: "f32[4, 8]"):
    y = sum(x, [2])
    return (y,)
