# input x: [0.298, 0.3, 0.303]
def forward(x: "bf16[3]"):
    a = gt(x, 0.3)
    b = ge(x, 0.3)
    c = ne(x, 0.3)
    return (a, b, c)
