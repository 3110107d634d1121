# expect: ir
def forward(x: "f16[8, 64]"):
    scaled = mul(x, 0.5)
    total = sum(scaled, [1])
    return (total,)
