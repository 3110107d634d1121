# Odd sides are filled with zeros, which the infinities beside the slice must not meet.
# compare: bf16
# dims: n=133
# dims: n=136
def forward(wide: "bf16[2, 131, 136]", w: "bf16[2, 129, 135]", x: "bf16[n, 256]", v: "bf16[n, 131]", bias: "bf16[131]", one: "bf16[129, 135]"):
    _edged = constant_pad_nd(slice(wide, 2, 0, 129), [0, 7], inf)
    stacked = bmm(slice(_edged, 2, 0, 129), w)
    shared = bmm(slice(wide, 2, 0, 129), expand(one, [2, 129, 135]))
    biased = addmm(bias, t(x), v)
    down = mm(t(v), x)
    return (stacked, shared, biased, down)
