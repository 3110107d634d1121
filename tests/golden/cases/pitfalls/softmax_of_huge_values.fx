# x * k - max(x * k) must not become an FMA.
# input x: [1.1, 0.3, 1.1, -inf, 0.7, -2, -inf, -inf, -inf, inf, 1, 2]
def forward(x: "f32[4, 3]"):
    a = _softmax(mul(x, 7e14), 1, False)
    return (a,)
