# An op overflows at its own dtype; a sum does not.
# input h: [50000, 41000]
def forward(h: "f16[3000]"):
    a = div(mul(h, 2), 8)
    b = isinf(mul(h, 2))
    c = mean(h)
    return (a, b, c)
