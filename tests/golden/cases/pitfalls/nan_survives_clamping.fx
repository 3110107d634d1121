# input x: [nan, -4, 4, 0.5]
# input y: [1, nan, 2, 3]
# compare: exact
def forward(x: "f32[4]", y: "f32[4]", n: "i32[4]"):
    a = clamp(x, -2, 2)
    b = maximum(x, y)
    c = relu(x)
    d = clamp_max(n, 0.5)
    e = fmin(x, y)
    return (a, b, c, d, e)
