# input i: range(0, 6)
# input j: range(-5, 5)
# input far: range(-20, 20)
# compare: exact
def forward(x: "f32[6, 8, 5]", w: "bf16[6, 16]", i: "i64[3, 4]", j: "i32[4]", far: "i64[4]", m: "b8[4, 1, 1]"):
    a = embedding(w, i)
    b = gather(w, 0, i)
    c = index(x, [i, None, j])
    d = index(x, [None, i, j])
    e = index_select(x, 1, flatten(i))
    f = _unsafe_masked_index(x, m, [far], -1.0)
    return (a, b, c, d, e, f)
