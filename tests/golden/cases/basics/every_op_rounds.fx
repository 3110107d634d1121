# Fused, a chain of 16-bit ops must still round after each.
# compare: exact
def forward(x: "bf16[1001]", y: "bf16[1001]", h: "f16[1001]"):
    return (sub(add(mul(x, y), x), y), mul(add(mul(h, h), h), h))
