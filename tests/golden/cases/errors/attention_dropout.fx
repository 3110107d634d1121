# expect: error
def forward(q: "f16[1, 2, 4, 8]"):
    y = scaled_dot_product_attention(q, q, q, None, 1.5)
    return (y,)
