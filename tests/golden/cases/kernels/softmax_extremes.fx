# input x: [[1, 2, nan, 3], [inf, 0, 1, 2], [-inf, -inf, -inf, -inf], [-inf, 0, -inf, 1], [3e38, -3e38, 0, 3e38]]
def forward(x: "f32[5, 4]"):
    top = amax(x, [-1], True)
    e = exp(sub(x, top))
    total = sum(e, [-1], True)
    return (div(e, total), add(log(total), top))
