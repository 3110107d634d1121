# Planes of an odd size move through a tile as packets, which span neighbouring channels.
# compare: exact
def forward(x: "bf16[3, 72, 7, 7]", y: "bf16[3, 7, 7, 72]", z: "f32[2, 5, 5, 36]"):
    last = maximum(y, permute(x, [0, 2, 3, 1]))
    first = clone(permute(z, [0, 3, 1, 2]), memory_format=torch.contiguous_format)
    return (last, amax(last, [0, 1, 2]), first, neg(z))
