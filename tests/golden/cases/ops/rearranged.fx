# compare: exact
def forward(x: "i32[5, 7]"):
    a = flip(x, [0, 1])
    b = repeat(x, [2, 1, 3])
    c = roll(x, [2, -1], [0, 1])
    d = roll(x, [9])
    e = tril(x, 1)
    f = triu(x, -1)
    return (a, b, c, d, e, f)
