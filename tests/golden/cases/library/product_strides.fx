# Operands with gaps, repeats and odd starts, and a scatter that starts as a copy.
# input hidden: [nan]
# input k: range(-9, 9)
def forward(a: "f64[6, 20]", b: "f64[10, 5][12, 2]", row: "f64[1, 10]", hidden: "f64[6, 5]", k: "i32[4, 4]"):
    gaps = mm(slice(a, 1, 0, 20, 2), b)
    repeats = mm(expand(row, [3, 10]), b)
    odd = addmm(slice(select(a, 0, 0), 0, 1, 6), slice(a, 1, 3, 13), b)
    unseen = addmm(hidden, slice(a, 1, 0, 10), b, beta=0)
    _changed = index_fill(clone(a), 0, arange(2), 3.0)
    scattered = mm(_changed, t(a))
    shared = bmm(view(a, [4, 3, 10]), clone(expand(b, [4, 10, 5])))
    integers = mm(k, k)
    return (gaps, repeats, odd, unseen, scattered, shared, integers)
