# expect: error
def forward(g: "f32[1, 1]"):
    offsets = full([1, 1, 1], 2, dtype=torch.int8)
    i = prims._low_memory_max_pool_offsets_to_indices(offsets, [2, 2], [1, 1], [2, 2], [1, 1], [1, 1])
    y = scatter_add(zeros([1, 1]), 1, view(i, [1, 1]), g)
    return (y,)
