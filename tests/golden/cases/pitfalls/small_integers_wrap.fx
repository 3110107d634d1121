# input u: [0, 3, 130, 255]
# input s: [-128, 127, 100, -1]
def forward(u: "u8[4]", s: "i8[4]"):
    a = _to_copy(neg(u), dtype=torch.float32)
    b = lt(mul(u, 2), u)
    c = abs(s)
    d = add(u, s)
    return (a, b, c, d)
