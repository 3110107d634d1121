# The rows that are replaced still count in the softmax of the others.
def forward(x: "f32[96, 8]", rows: "f32[52, 8]", keep: "b8[40, 1]", y: "f32[40, 16]"):
    replaced = slice_scatter(_softmax(x, 0, False), rows, 0, 33, 85, 1)
    centred = where(keep, sub(y, mean(y, [0], True)), 0.0)
    return (replaced, centred)
