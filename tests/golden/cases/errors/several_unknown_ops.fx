# expect: error
def forward(x: "f32[4]"):
    _a = frobnicate(x)
    _b = twiddle(exp(_a))
    c = frobnicate(_b)
    return (c,)
