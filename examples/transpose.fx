# A change of layout. A tile in shared memory lets both the reads and the writes be adjacent.
batch = 64

def forward(x: "bf16[batch, 1024, 768]"):
    return (clone(permute(x, [0, 2, 1]), memory_format=torch.contiguous_format),)
