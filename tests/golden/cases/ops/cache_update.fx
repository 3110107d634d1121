# Writes into caches, read before and after. They are made in place unless an old state is needed.
# input at: [5]
# input several: [3, -1, 3, 0]
# input start: [-2]
# input rows: range(0, 16)
def forward(
    k: "bf16[2, 16, 8]", v: "bf16[2, 16, 8]", w: "f32[2, 16, 8]", kept: "f32[2, 16, 8]",
    new: "bf16[2, 4, 8]", at: "i64[1]", several: "i64[4]", start: "i64[]", rows: "i64[2, 1, 8]",
):
    old_k = mul(k, 2)
    next_k = index_put(k, [None, several], new)
    scores = add(old_k, next_k)
    _v = index_put_(v, [None, add(iota(4), start)], new)
    _again = index_copy_(v, 1, at, slice(new, 1, 0, 1))
    wide = convert_element_type(new, torch.float32)
    _slice = add_(slice(w, 1, 2, 10, 2), wide)
    between = sum(w, [1])
    _rows = scatter_(w, 1, rows, slice(wide, 1, 1, 2))
    _sums = index_add_(w, 1, remainder(several, 16), wide)
    next_kept = slice_scatter(kept, wide, 1, 4, 8)
    change = sub(next_kept, kept)
    _k = copy_(k, next_k)
    _kept = copy_(kept, next_kept)
    return (scores, between, change, index_put(kept, [None, iota(4, start=1, step=3)], wide))
