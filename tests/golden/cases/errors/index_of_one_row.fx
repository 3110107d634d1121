# expect: error
def forward(w: "f32[1, 8]"):
    i = arange(-2, 1)
    y = index(w, [i])
    return (y,)
