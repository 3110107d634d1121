# dims: n=2 h=7 w=10
# dims: n=1 h=2 w=3
# dims: n=5 h=12 w=9
def forward(x: "f32[n, 3, h, w]", i: "i64[n]", s: "f32[n, 3, h, w]"):
    m = max_pool2d_with_indices(x, [3, 3], [2, 2], [1, 1], [1, 1], True)
    a = avg_pool2d(x, [3, 3], [2, 2], [1, 1], False, False)
    ab = avg_pool2d_backward(a, x, [3, 3], [2, 2], [1, 1], False, False, None)
    mb = max_pool2d_with_indices_backward(m[0], x, [3, 3], [2, 2], [1, 1], [1, 1], True, m[1])
    g = _adaptive_avg_pool2d(x, [1, 1])
    g2 = _adaptive_avg_pool2d(x, [2, 3])
    c = cat([x, s, slice(x, 2, 1)], 2)
    p = constant_pad_nd(x, [1, 2, -1, 3])
    q = index_put(x, [remainder(i, n)], s)
    r = roll(x, [1], [3])
    t = slice_scatter(x, slice(s, 3, 1, None, 2), 3, 1, None, 2)
    u = upsample_bilinear2d(x, [2*h, 2*w], False)
    v = native_group_norm(x, None, None, n, 3, h*w, 3, 1e-5)
    y = repeat(x, [2, 1, 1, 2])
    z = add_(slice(s, 2, 1), 1)
    k = view(x, torch.int16)
    return (m[0], m[1], a, ab, mb, g, g2, c, p, q, r, t, u, v[0], y, k)
