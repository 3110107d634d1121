# Ties go to the first element, even where all are -inf beside the padding.
# input x: range(-3, 3)
# input low: [-inf]
def forward(x: "i32[1, 2, 9, 8]", g: "f32[1, 2, 5, 4]", low: "f32[1, 1, 7, 7]"):
    _x = _to_copy(x, dtype=torch.float32)
    _small = max_pool2d_with_indices(_x, [3, 3], [2, 2], [1, 1])
    _lean = prims._low_memory_max_pool_with_offsets(_x, [3, 2], [2, 2], [1, 0], [1, 2], True)
    a = _small[0]
    b = _small[1]
    c = max_pool2d_with_indices_backward(g, _x, [3, 3], [2, 2], [1, 1], [1, 1], False, b)
    d = _lean[1]
    e = prims._low_memory_max_pool_offsets_to_indices(d, [3, 2], [9, 8], [2, 2], [1, 0], [1, 2])
    f = max_pool2d_with_indices(_x, [6, 6], [1, 2], [2, 2])[1]
    h = max_pool2d_with_indices(low, [3, 3], [2, 2], [1, 1])[1]
    i = max_pool2d_with_indices(low, [6, 6], [2, 2], [3, 3])[1]
    return (a, b, c, d, e, f, h, i)
