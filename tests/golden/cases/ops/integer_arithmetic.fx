# input a: range(-300, 300)
# input b: [3, -3, 7, -1, 64]
# input n: range(0, 31)
def forward(a: "i32[100]", b: "i32[100]", n: "i32[100]"):
    c = div(a, b, rounding_mode='trunc')
    d = fmod(a, b)
    e = bitwise_left_shift(a, n)
    f = bitwise_right_shift(a, n)
    g = pow(b, n)
    h = bitwise_not(a)
    return (c, d, e, f, g, h)
