# The backward pass over grouped heads, causal and with a bias.
# dims: n=16
# dims: n=11
# The gradient of the scores is a difference that cancels, so its terms are made exact.
# input g: range(-3, 4)
# input v: range(-3, 4)
def forward(q: "f32[2, 4, n, 8]", k: "f32[2, 2, n, 8]", v: "f32[2, 2, n, 8]", g: "f32[2, 4, n, 8]", b: "f32[2, 1, n, n]"):
    _r = _scaled_dot_product_flash_attention_for_cpu(q, k, v, 0.0, True)
    causal = _scaled_dot_product_flash_attention_for_cpu_backward(g, q, k, v, _r[0], _r[1], 0.0, True)
    _s = _scaled_dot_product_flash_attention_for_cpu(q, k, v, attn_mask=b, scale=0.25)
    biased = _scaled_dot_product_flash_attention_for_cpu_backward(g, q, k, v, _s[0], _s[1], 0.0, False, attn_mask=b, scale=0.25)
    return (causal[0], causal[1], causal[2], biased[0], biased[1], biased[2])
