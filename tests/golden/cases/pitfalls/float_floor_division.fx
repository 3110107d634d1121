# The rounded quotient is a whole number here, but the true one is below it.
# input a: [1, 0.7, -1, 5, 0]
# input b: [0.1, 0.1, 0.2, -inf, -3]
# compare: exact
def forward(a: "f32[5]", b: "f32[5]"):
    c = div(a, b, rounding_mode='floor')
    return (c,)
