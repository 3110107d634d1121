# expect: error
def forward(x: "f32[4]", s: "f32[3]"):
    i = full([3], 4611686018427387904)
    y = index_put(x, [i], s)
    return (y,)
