# input m: [1, 1, 0, 1, 0]
def forward(m: "b8[5]"):
    a = sum(m)
    b = _to_copy(add(m, m), dtype=torch.int64)
    c = min(m, 0)[1]
    d = amax(m)
    e = mul(m, 3)
    return (a, b, c, d, e)
