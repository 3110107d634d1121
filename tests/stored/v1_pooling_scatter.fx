def forward(
    x: "f32[n, 8, 9, 10][720, 1, 80, 8]",
    g: "bf16[n, 8, 5, 5][200, 1, 40, 8]",
    y: "f32[n, 3, 6, 7]",
    h: "f32[n, 3, 3, 3]",
    base: "f32[3 * n, 42]",
):
    _padded = prims._low_memory_max_pool_with_offsets(x, [3, 3], [2, 2], [1, 1], [1, 1], False)[1]
    _i = prims._low_memory_max_pool_offsets_to_indices(_padded, [3, 3], [9, 10], [2, 2], [1, 1], [1, 1])
    _rows = view(clone(_i, memory_format=torch.contiguous_format), [-1, 25])
    _terms = view(clone(g, memory_format=torch.contiguous_format), [-1, 25])
    a = scatter_add(full([8 * n, 90], 0.0), 1, _rows, _to_copy(_terms, dtype=torch.float32))
    _apart = prims._low_memory_max_pool_with_offsets(y, [2, 2], [2, 2], [0, 0], [1, 1], False)[1]
    _j = prims._low_memory_max_pool_offsets_to_indices(_apart, [2, 2], [6, 7], [2, 2], [0, 0], [1, 1])
    b = scatter_add(base, 1, view(_j, [-1, 9]), view(h, [-1, 9]))
    _close = prims._low_memory_max_pool_with_offsets(y, [2, 3], [2, 2], [0, 0], [1, 1], False)[1]
    _k = prims._low_memory_max_pool_offsets_to_indices(_close, [2, 3], [6, 7], [2, 2], [0, 0], [1, 1])
    c = scatter_add(base, 1, view(_k, [-1, 9]), view(h, [-1, 9]))
    return [a, b, c]
