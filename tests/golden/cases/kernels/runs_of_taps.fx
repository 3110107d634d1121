# Loads that skip or repeat elements take them from wider ones, which stop at the tensor's ends.
# schedule: vector=4
# schedule: vector=8
# compare: bf16
def forward(x: "bf16[2, 3, 16, 32]", y: "f32[2, 3, 6, 16]", z: "i8[5, 64]", w: "f32[3, 31]"):
    pooled = max_pool2d(x, [3, 3], [2, 2], [1, 1])
    spread = avg_pool2d_backward(y, full([2, 3, 12, 32], 0.0), [2, 2], [2, 2], [0, 0], False, True, None)
    odd = add(slice(z, 1, 1, 64, 2), 1)
    even = neg(slice(w, 1, 0, 31, 2))
    return (pooled, spread, odd, even)
