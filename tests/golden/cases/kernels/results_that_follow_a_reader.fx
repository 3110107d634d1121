# A result is made in the order of the kernel that pools, rolls or stacks it.
# compare: bf16
# expect: values launches
# graph: results that follow a reader
def forward(x: "bf16[2, 8, 12, 16][1536, 1, 128, 8]", y: "f32[2, 6, 8, 40]", v: "f32[2, 6, 8, 40]", z: "f32[160, 256]", w: "f32[160, 256]"):
    active = relu(tanh(erf(x)))
    pooled = max_pool2d(active, [2, 2], [2, 2])
    total = add(y, v)
    rolled = roll(sub(total, mean(total, [3], True)), [-3, 2], [1, 2])
    _both = view(cat([w, sub(z, amax(z, [1], True))]), [2, 160, 256])
    stacked = clone(permute(_both, [1, 0, 2]), memory_format=torch.contiguous_format)
    return (active, pooled, total, rolled, stacked)
