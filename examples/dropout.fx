# GELU and dropout, with the mask kept for the backward pass.
rows = 8192

def forward(x: "bf16[rows, 4096]"):
    seed = inductor_lookup_seed(inductor_seeds(1), 0)
    mask = gt(inductor_random([rows, 4096], seed, 'rand'), 0.1)
    return (mul(mul(mask, gelu(x)), 1.1111111111111112), mask)
