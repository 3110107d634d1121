# input x: [2, -inf, nan, inf, nan, 0]
def forward(x: "f32[6]"):
    a = argmax(x)
    b = argmin(x)
    c = amin(x)
    d = max(x, 0)[1]
    return (a, b, c, d)
