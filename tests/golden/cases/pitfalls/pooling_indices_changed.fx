# Pooling's indices count as such only while they are what it made, in the order that it made them.
# An element that nothing is added to keeps its negative zero.
# compare: exact
# input offsets: range(0, 4)
# input g: [1, 2, 4, 8, 16, 32, 64]
# input base: [-0.0]
def forward(offsets: "i8[4, 2, 2]", g: "f32[4, 4]", base: "f32[4, 16]"):
    _own = clone(offsets)
    _i = prims._low_memory_max_pool_offsets_to_indices(_own, [2, 2], [4, 4], [2, 2], [0, 0], [1, 1])
    _zeroed = zero_(_own)
    a = scatter_add(base, 1, view(_i, [4, 4]), g)
    b = scatter_add(base, 1, t(view(_i, [4, 4])), g)
    c = scatter_add(base, 1, view(clone(permute(_i, [0, 2, 1]), memory_format=torch.contiguous_format), [4, 4]), g)
    d = scatter_add(base, 1, view(flip(_i, [1]), [4, 4]), g)
    e = scatter_add(base, 1, view(_i, [4, 4]), t(g))
    _halved = floor_divide_(_i, 2)
    f = scatter_add(base, 1, view(_i, [4, 4]), g)
    return (a, b, c, d, e, f)
