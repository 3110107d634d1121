# A query that sees no key gives zeros.
# input seen: [1, 0, 1, 0, 0, 0]
def forward(q: "f32[2, 5]", k: "f32[3, 5]", v: "f32[3, 4]", seen: "b8[2, 3]"):
    return (scaled_dot_product_attention(q, k, v, seen),)
