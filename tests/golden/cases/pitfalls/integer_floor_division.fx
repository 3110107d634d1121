# input a: [9, -9, 9, -9, -8, 0]
# input b: [4, 4, -4, -4, 2, -5]
# input k: [-2]
def forward(a: "i64[6]", b: "i64[6]", k: "i16[]"):
    c = floor_divide(a, b)
    d = remainder(a, b)
    e = div(a, k, rounding_mode='floor')
    f = remainder(arange(-3, 3), 4)
    return (c, d, e, f)
