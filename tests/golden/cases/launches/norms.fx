# Norms, forward and backward.
# expect: launches

# graph: layer norm
# also: --arch sm_80
# also: --arch sm_75
def forward(x: "bf16[16384, 768]", w: "bf16[768]", b: "bf16[768]"):
    r = native_layer_norm(x, [768], w, b, 1e-05)
    return (r[0], r[1], r[2])

# graph: layer norm backward
# also: --arch sm_80
# also: --arch sm_75
def forward(g: "bf16[16384, 1024]", x: "bf16[16384, 1024]", m: "f32[16384, 1]", s: "f32[16384, 1]", w: "bf16[1024]"):
    r = native_layer_norm_backward(g, x, [1024], m, s, w, w, [True, True, True])
    return (r[0], r[1], r[2])

# graph: residual and RMS norm
def forward(x: "bf16[8192, 5120]", skip: "bf16[8192, 5120]", w: "bf16[5120]"):
    h = add(x, skip)
    y = rms_norm(h, [5120], w, 1e-06)
    return (h, y)

# graph: RMS norm of one token
def forward(x: "bf16[1, 8192]", w: "bf16[8192]"):
    y = rms_norm(x, [8192], w, 1e-06)
    return (y,)

# graph: RMS norm backward
def forward(g: "f32[4096, 4096]", x: "f32[4096, 4096]", s: "f32[4096, 1]", w: "f32[4096]"):
    n = mul(x, s)
    gw = mul(g, w)
    dx = mul(sub(gw, mul(n, mean(mul(gw, n), [1], True))), s)
    dw = sum(mul(g, n), [0])
    return (dx, dw)

# graph: RMS norm of heads
def forward(q: "bf16[4096, 32, 128]", w: "bf16[128]"):
    y = rms_norm(q, [128], w, 1e-06)
    return (y,)

# graph: group norm and SiLU
# also: --arch sm_75
def forward(x: "f16[8, 320, 64, 64]", w: "f16[320]", b: "f16[320]"):
    r = native_group_norm(x, w, b, 8, 320, 4096, 32, 1e-05)
    y = silu(r[0])
    return (y,)

# graph: group norm backward
def forward(g: "f32[16, 128, 32, 32]", x: "f32[16, 128, 32, 32]", m: "f32[16, 32]", s: "f32[16, 32]", w: "f32[128]"):
    r = native_group_norm_backward(g, x, m, s, w, 16, 128, 1024, 32, [True, True, True])
    return (r[0], r[1], r[2])

# graph: batch norm, channels last
# also: --arch sm_80
def forward(x: "bf16[128, 256, 28, 28][200704, 1, 7168, 256]", w: "f32[256]", b: "f32[256]", m: "f32[256]", v: "f32[256]"):
    r = _native_batch_norm_legit_functional(x, w, b, m, v, True, 0.1, 1e-05)
    y = relu(r[0])
    return (y, r[1], r[2], r[3], r[4])

# graph: batch norm backward, channels last
# also: --arch sm_80
def forward(g: "bf16[128, 256, 28, 28][200704, 1, 7168, 256]", x: "bf16[128, 256, 28, 28][200704, 1, 7168, 256]", w: "f32[256]", m: "f32[256]", s: "f32[256]"):
    r = native_batch_norm_backward(g, x, w, None, None, m, s, True, 1e-05, [True, True, True])
    return (r[0], r[1], r[2])

# graph: batch norm of 7 x 7 planes
def forward(x: "f32[128, 2048, 7, 7]", w: "f32[2048]", b: "f32[2048]"):
    r = _native_batch_norm_legit(x, w, b, True, 0.1, 1e-05)
    return (r[0], r[1], r[2])

# graph: batch norm in inference
def forward(x: "bf16[128, 256, 28, 28][200704, 1, 7168, 256]", w: "f32[256]", b: "f32[256]", m: "f32[256]", v: "f32[256]"):
    r = _native_batch_norm_legit_no_training(x, w, b, m, v, 0.1, 1e-05)
    y = relu(r[0])
    return (y,)
