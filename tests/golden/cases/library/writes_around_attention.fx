# Each call sees the mask as it was when its bias was computed, whatever is written before or after.
# compare: bf16
# input seen: [1, 0, 0, 1, 0, 0, 0]
# input offsets: normal(0, 2)
def forward(q: "bf16[2, 3, 8, 8]", k: "bf16[2, 3, 8, 8]", seen: "b8[8, 8]", offsets: "bf16[8, 8]"):
    first = scaled_dot_product_attention(q, k, k, seen)
    _wider = fill_(slice(seen, 1, 1, 4), True)
    second = scaled_dot_product_attention(q, k, k, seen)
    _widest = fill_(slice(seen, 1, 5, 7), True)
    third = scaled_dot_product_attention(q, k, k, seen)
    _bias = neg(expand(offsets, [2, 3, 8, 8]))
    _raised = fill_(slice(offsets, 1, 2, 3), 9.0)
    early = scaled_dot_product_attention(q, k, k, _bias)
    late = scaled_dot_product_attention(q, k, k, neg(expand(offsets, [2, 3, 8, 8])))
    return (first, second, third, early, late)
