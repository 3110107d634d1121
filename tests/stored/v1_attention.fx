def forward(
    q: "bf16[2, 4, queries, features]",
    k: "bf16[2, 4, 13, features][52 * features, features, 4 * features, 1]",
    v: "bf16[2, 4, 13, features]",
    bias: "bf16[2, 1, 1, 13]",
):
    plain = scaled_dot_product_attention(q, k, v)
    biased = scaled_dot_product_attention(q, k, v, bias, scale=0.5)
    masked = scaled_dot_product_attention(q, k, v, gt(bias, -0.5))
    grouped = scaled_dot_product_attention(q, slice(k, 1, 0, 2), slice(v, 1, 2, 4), enable_gqa=True)
    _causal = _scaled_dot_product_flash_attention_for_cpu(q, k, v, 0.0, True)
    return [plain, biased, masked, grouped, _causal[0], _causal[1]]
