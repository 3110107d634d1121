# Packets span two rows of 49, each with its own parameters; the last is ragged.
# compare: bf16
def forward(x: "bf16[3, 37, 7, 7]", scale: "bf16[37, 1, 1]", gate: "bf16[3, 37, 1, 1]", y: "f32[5, 9, 7, 7]", shift: "f32[9, 1, 1]"):
    scaled = mul(mul(x, sqrt(abs(scale))), sigmoid(gate))
    totals = sum(add(y, exp(shift)), [1, 2, 3])
    return (scaled, totals)
