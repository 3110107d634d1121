# Sums ride on a kernel that has an axis which they do not vary with.
def forward(x: "f32[3, 494]", y: "f32[3, 2, 494]", h: "f16[2, 65][1, 2]"):
    columns = sum(_log_softmax(x, 1, False), [0])
    wide = tanh(slice_scatter(expand(unsqueeze(x, 1), [3, 3, 494]), y, 1, 1, 3))
    return (columns, wide, repeat(h, [2, 1]), sum(h, [0, 1]), sum(h, [1], True))
