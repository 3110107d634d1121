# expect: error
def forward(g: "f32[1, 4]"):
    offsets = view(_to_copy(arange(1, 5), dtype=torch.int8), [1, 2, 2])
    i = prims._low_memory_max_pool_offsets_to_indices(offsets, [2, 2], [4, 4], [2, 2], [0, 0], [1, 1])
    y = scatter_add(zeros([1, 16]), 1, view(i, [1, 4]), g)
    return (y,)
