# expect: error
def forward(w: "f32[6, 8]"):
    out1 = arange(0, 7, 3)
    return (w, embedding(w, out1), out1)
