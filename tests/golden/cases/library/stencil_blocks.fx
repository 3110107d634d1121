# Large enough that a small GPU computes blocks of pixels, with sides that blocks do not divide.
# compare: f16
# dims: h=19 w=23
# dims: h=9 w=10
def forward(x: "f16[2, 16, h, w][16*h*w, 1, 16*w, 16]", taps: "f16[16, 1, 5, 5]", y: "f16[2, 16, 37, 41]", few: "f16[16, 1, 3, 3]"):
    same = convolution(relu(x), taps, None, [1, 1], [2, 2], [1, 1], False, [0, 0], 16)
    halved = convolution(neg(y), few, None, [2, 2], [1, 1], [1, 1], False, [0, 0], 16)
    return (same, halved, mean(halved, [2, 3]))
