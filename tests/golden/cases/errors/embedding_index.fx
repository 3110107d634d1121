# expect: error
def forward(w: "f32[6, 8]"):
    i = arange(0, 7, 3)
    y = embedding(w, i)
    return (y,)
