# On the CPU a norm's statistics are narrow, or empty outside training. The annotations say so.
# input v: range(0.5, 2)
# compare: bf16
def forward(x: "bf16[2, 4, 6]", w: "bf16[6]", m: "bf16[4]", v: "bf16[4]", g: "f32[4]"):
    layer = native_layer_norm(x, [6], w, w, 1e-05)
    a: "bf16[2, 4, 1]" = layer[1]
    b: "bf16[2, 4, 1]" = layer[2]
    frozen = native_batch_norm(x, None, None, m, v, False, 0.1, 1e-05)
    c: "bf16[0]" = frozen[1]
    batch = _native_batch_norm_legit(x, m, v, True, 0.1, 1e-05)
    d: "bf16[4]" = batch[2]
    group = native_group_norm(x, g, g, 2, 4, 6, 2, 1e-05)
    return (a, b, c, d, frozen[0], group[1], group[2])
