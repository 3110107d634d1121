# The pieces of a concatenation under a norm become kernels that share a grid.
# compare: bf16
# input scale: range(1, 3)
def forward(a: "bf16[32, 512, 7, 7]", b: "bf16[32, 32, 7, 7]", c: "bf16[32, 32, 7, 7]", d: "bf16[32, 32, 7, 7]", e: "bf16[32, 32, 7, 7]", scale: "f32[640, 1, 1]"):
    _normed = mul(cat([a, b, c, d, e], 1), reciprocal(sqrt(scale)))
    return (relu(_to_copy(_normed, dtype=torch.bfloat16)),)
