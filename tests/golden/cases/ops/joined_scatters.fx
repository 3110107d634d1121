# Additions go straight into the sum that reads them, unless something else reads them too.
# A small target with many writes is kept in copies.
# input i: range(0, 50)
# input j: range(0, 50)
# input kind: range(0, 2)
# input many: [1, 0.5, -0.25, 2, 0]
def forward(w: "f32[50, 16]", i: "i64[90]", j: "i64[90]", v: "f32[90, 16]", kind: "i64[33, 256]", many: "f32[33, 256, 32]", base: "f32[2, 32]"):
    _first = index_put(zeros_like(w), [i], v, True)
    _second = index_put(neg(w), [j], exp(v), True)
    joined = add(add(w, _first), _second)
    kept = index_put(w, [j], v, True)
    crowded = index_put(base, [kind], many, True)
    return (joined, kept, add(kept, w), crowded)
