# Products with few rows are generated, in either layout and with converted weights.
# dims: rows=1
# dims: rows=5
# dims: rows=19
# dims: rows=70
# schedule: dots=8 inner=8 unroll=2
# input q: range(-128, 128)
# compare: bf16
def forward(x: "bf16[rows, 200]", gain: "bf16[200]", w: "bf16[77, 200]", t: "bf16[200, 77]", q: "i8[77, 200]", e: "f8e4m3fn[77, 200]", bias: "bf16[77]"):
    normed = linear(rms_norm(x, [200], gain, 1e-05), w, bias)
    by_columns = mm(x, t)
    scaled = mul(linear(x, type_as(q, x)), bias)
    narrow = linear(x, type_as(e, x))
    return (normed, by_columns, scaled, narrow)
