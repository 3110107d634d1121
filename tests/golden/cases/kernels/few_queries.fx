# Attention for a few queries, with a window of keys, repeated heads and a query that sees nothing.
# dims: queries=1 keys=700
# dims: queries=3 keys=2500
# dims: queries=8 keys=9
# dims: queries=19 keys=50
# As in eager's kernels, softmax's weights are rounded, so a result that cancels is less exact.
# input v: normal(1, 2)
# input hides: [0, 0, 1]
# compare: bf16
def forward(q: "bf16[2, 6, queries, 40]", k: "bf16[2, 2, keys, 40]", v: "bf16[2, 2, keys, 40]", hides: "b8[queries, 1]"):
    _place = arange(size(k, 2))
    _seen = logical_and(logical_and(gt(_place, 3), lt(_place, 333)), logical_not(hides))
    _k = reshape(expand(unsqueeze(k, 2), [-1, -1, 3, -1, -1]), [2, 6, -1, 40])
    _v = reshape(expand(unsqueeze(v, 2), [-1, -1, 3, -1, -1]), [2, 6, -1, 40])
    window = scaled_dot_product_attention(q, _k, _v, _seen)
    causal = scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
    return (window, causal)
