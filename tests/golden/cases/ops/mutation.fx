# Every view of a storage sees a write through any other.
# input i: [2, 0]
def forward(x: "f32[4, 6]", y: "f32[4, 3]", cache: "bf16[2, 5, 8]", new: "bf16[2, 2, 8]", i: "i64[2]"):
    before = mul(x, 2)
    _columns = add_(slice(x, 1, 0, 6, 2), y)
    _row = zero_(select(x, 0, 1))
    after = sum(t(x), [1])
    _cache = index_put_(cache, [None, i], new)
    return (before, after)
