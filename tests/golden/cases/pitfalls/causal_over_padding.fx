# The first queries see only padding, whose finite bias then hides nothing.
# input v: normal(1, 2)
# compare: bf16
def forward(q: "f16[1, 1, 4, 8]", k: "f16[1, 1, 130, 8]", v: "f16[1, 1, 130, 8]"):
    _bias = mul(_to_copy(lt(arange(130), 3), dtype=torch.float16), -65504)
    _both = _scaled_dot_product_flash_attention_for_cpu(q, k, v, 0.0, True, attn_mask=view(_bias, [1, 1, 1, 130]))
    return (_both[0],)
