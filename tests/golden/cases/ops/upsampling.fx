def forward(x: "f32[1, 2, 4, 5]"):
    a = upsample_nearest2d(x, None, [2.0, 1.7])
    b = upsample_bilinear2d(x, [7, 9], False)
    c = upsample_bicubic2d(x, [6, 3], True)
    d = pixel_unshuffle(slice(x, 3, 0, 4), 2)
    return (a, b, c, d)
