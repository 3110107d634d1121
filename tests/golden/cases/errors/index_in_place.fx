# expect: error
def forward(cache: "f32[6, 8]", new: "f32[3, 8]"):
    y = index_put_(cache, [arange(4, 7)], new)
    return (y,)
