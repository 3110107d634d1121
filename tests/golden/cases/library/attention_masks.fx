# Masks that are causal, all zero, or the same for every batch and for two calls.
# compare: bf16
# dims: n=16
# dims: n=11
def forward(q: "bf16[2, 3, n, 8]", k: "bf16[2, 3, n, 8]", v: "bf16[2, 3, n, 8]"):
    _i = arange(n)
    _past = expand(le(_i, unsqueeze(_i, 1)), [2, 1, n, n])
    _near = expand(le(_i, add(unsqueeze(_i, 1), 1)), [2, 1, n, n])
    causal = scaled_dot_product_attention(q, k, v, _past)
    clear = scaled_dot_product_attention(q, k, v, new_zeros(q, [n, n]))
    near = scaled_dot_product_attention(q, k, v, _near)
    again = scaled_dot_product_attention(k, v, q, _near)
    return (causal, clear, near, again)
