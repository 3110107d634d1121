# A reduction's kernel stores straight into the padding or concatenation of its result.
# compare: bf16
def forward(x: "bf16[96, 250]", y: "f32[96, 250]", z: "f32[96, 6]"):
    _grad = mul(exp(sub(x, amax(x, [1], True))), 0.5)
    padded = constant_pad_nd(_grad, [0, 6])
    _centred = tanh(erf(sub(y, mean(y, [0], True))))
    return (padded, sum(_grad, [1]), cat([z, _centred], 1), sum(_centred, [0]), full([], 3.0))
