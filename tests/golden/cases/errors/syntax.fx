# expect: error
def forward(x: "f32[4, 8]"):
    m = amax(x, [-1, True)
    return (m,)
