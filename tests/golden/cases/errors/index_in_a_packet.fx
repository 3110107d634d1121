# A thread reports the first bad index of its packet, once it has done its work.
# expect: error
def forward(w: "f32[1022]"):
    i = arange(0, 1024)
    y = index(w, [i])
    return (y,)
