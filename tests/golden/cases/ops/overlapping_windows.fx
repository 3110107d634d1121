# Additions at indices that follow from positions are gathered. The last three must stay atomic:
# their indices descend, repeat along an axis, or name a diagonal.
def forward(x: "f32[3, 20]", g: "f32[3, 24]", image: "bf16[2, 11, 11]", patches: "bf16[2, 3, 4, 2, 4]", n: "i32[14]", m: "i32[4, 3]", v: "f32[3, 2, 5]"):
    unfolded = index_put(x, [None, flatten(unfold(iota(20), 0, 12, 8))], g, True)
    _rows = view(add(mul(unsqueeze(iota(3), 1), 2), mul(iota(4), 2)), [3, 4, 1, 1])
    _columns = add(mul(unsqueeze(iota(2), 1), 3), iota(4, start=1, step=2))
    folded = index_put(image, [None, _rows, _columns], patches, True)
    counted = index_put(n, [add(unsqueeze(iota(4, start=2, step=3), 1), iota(3))], m, True)
    shifted = index_add(x, 1, iota(8, start=3, step=2), slice(g, 1, 0, 8))
    short = scatter_add(x, 1, expand(iota(12, start=5), [2, 12]), g)
    descending = index_put(x, [None, sub(unsqueeze(iota(2, start=8), 1), iota(5))], v, True)
    repeated = index_put(x, [None, expand(iota(5, step=4), [2, 5])], v, True)
    diagonal = index_put(x, [iota(3), iota(3)], slice(select(g, 0, 0), 0, 0, 3), True)
    return (unfolded, folded, counted, shifted, short, descending, repeated, diagonal)
