# The variance of a constant row is zero however large its mean.
# input x: [7654321]
# input y: range(4095, 4097)
# compare: f16
def forward(x: "f32[2, 300]", y: "f32[2, 300]"):
    a = native_layer_norm(x, [300], None, None, 1e-05)[0]
    b = var(y, [1], correction=0)
    return (a, b)
