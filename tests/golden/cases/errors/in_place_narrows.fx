# expect: error
def forward(n: "i32[4]"):
    y = mul_(n, 0.5)
    return (y,)
