# One kernel finds the keys that the mask leaves, and a cluster shares them.
# expect: cuda
def forward(q: "bf16[1, 8, 1, 64]", k: "bf16[1, 2, 1024, 64]", v: "bf16[1, 2, 1024, 64]", seen: "b8[1, 1, 1, 1024]"):
    y = scaled_dot_product_attention(q, k, v, seen, enable_gqa=True)
    return (y,)
