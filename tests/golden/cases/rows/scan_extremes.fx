# Ties go to the last place, NaN wins, and infinities pass through a log-sum-exp.
# input s: special
# input few: range(0, 3000)
# input masked: [-inf, -inf, 0, -20, -inf, 3, inf, inf, 1, nan, 2]
# input zeroed: [0, 1e30, 1e30, 1e30, 1e30, 1e30]
def forward(s: "f32[40, 9]", few: "i16[2, 17000]", masked: "f32[11]", h: "bf16[3, 1000]", x: "f32[17000]", zeroed: "f32[200]"):
    top = cummax(s, 1)
    low = cummin(s, 0)
    long = cummax(few, 1)
    return (
        top[0], top[1], low[0], low[1], long[0], long[1],
        cummin(h, 1)[1],
        cumsum(s, 1),
        cumprod(zeroed, 0),
        logcumsumexp(masked, 0),
        logcumsumexp(x, 0),
        cumsum(h, 1),
    )
