# NaN is greatest, the zeros are equal and keep their signs, and integers reach their limits.
# input f: special
# input d: special
# input h: special
# input n: special
# input b: special
# input u: special
# compare: exact
def forward(f: "f32[5000]", d: "f64[3, 40][1, 3]", h: "f16[2, 33, 3]", n: "i64[4500]", b: "i8[100]", u: "u8[100]", m: "b8[2, 50]", one: "f32[]", none: "f32[0, 3]"):
    sf = sort(f, descending=True, stable=True)
    sd = sort(d, stable=True)
    sh = sort(h, dim=1, descending=True, stable=True)
    sn = sort(n, stable=True)
    sb = sort(b, dim=0, descending=True, stable=True)
    sm = sort(m, stable=True)
    return (sf[0], sf[1], sd[0], sd[1], sh[0], sh[1], sn[0], sn[1], sb[0], sb[1], msort(u), sm[0], sm[1], sort(one)[1], sort(none)[0])
