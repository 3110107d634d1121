# Several short rows share a block.
# expect: cuda
def forward(x: "f32[65536, 64]"):
    y = softmax(x, -1)
    return (y,)
