# expect: error
def forward(x: "f32[n, 8]"):
    return (neg(x),)
