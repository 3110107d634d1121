# The backward pass needs a log-sum-exp of 0 for a query that sees no key.
# input seen: [1, 0, 1, 1, 0, 0, 0, 0]
# compare: bf16
def forward(q: "f32[1, 2, 2, 8]", k: "f32[1, 2, 4, 8]", seen: "b8[2, 4]"):
    bias = where(seen, 0.0, -inf)
    wide = _scaled_dot_product_flash_attention_for_cpu(q, k, k, attn_mask=bias)
    _q = convert_element_type(q, torch.bfloat16)
    _k = convert_element_type(k, torch.bfloat16)
    narrow = _scaled_dot_product_flash_attention_for_cpu(_q, _k, _k, attn_mask=convert_element_type(bias, torch.bfloat16))
    return (wide[0], wide[1], narrow[0], narrow[1])
