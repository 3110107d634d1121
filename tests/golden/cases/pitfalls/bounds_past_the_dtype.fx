# A bound that the dtype cannot reach limits nothing, where other scalars wrap.
# dims: n=300
# dims: n=5
# input u: special
# input s: special
# input i: special
def forward(u: "u8[16]", s: "i8[16]", i: "i32[16]", n: "Sym(n)"):
    a = clamp(u, -1, 256)
    b = clamp_min(s, -129)
    c = clamp_max(i, 9223372036854775807)
    d = clamp(i, -9223372036854775807, 4294967297)
    e = hardtanh(s, -300.0, 1e10)
    f = clamp(u, -n, n)
    return (a, b, c, d, e, f, lt(u, 300), logical_and(u, full([], 256)))
