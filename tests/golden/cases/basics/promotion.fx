# compare: exact
def forward(a: "u8[3, 1]", b: "i8[4]", h: "f16[4]", g: "bf16[3, 1]", z: "f64[]", flag: "b8[4]"):
    return (add(a, b), add(h, g), add(b, 0.5), add(b, z), add(flag, flag), mul(flag, 3), lt(a, h))
