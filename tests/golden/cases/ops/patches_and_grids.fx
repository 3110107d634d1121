# dims: h=7 w=9
def forward(x: "f32[2, 3, h, w]", grid: "f32[2, 4, 5, 2]"):
    patches = im2col(x, [3, 2], [1, 2], [1, 1], [2, 1])
    folded = col2im(patches, [h, w], [3, 2], [1, 2], [1, 1], [2, 1])
    linear = grid_sampler_2d(x, grid, 0, 0, False)
    cubic = grid_sampler_2d(x, grid, 2, 2, True)
    return (folded, linear, cubic, _upsample_bilinear2d_aa(x, [3, 4], False))
