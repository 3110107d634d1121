# Maps, changes of layout, windows, indices, scans and sorts.
# expect: launches

# graph: SwiGLU of halves
# also: --arch sm_75
def forward(x: "bf16[8192, 22016]"):
    y = mul(silu(slice(x, 1, 0, 11008)), slice(x, 1, 11008, 22016))
    return (y,)

# graph: dropout with its mask
def forward(x: "bf16[16384, 1024]"):
    keep = gt(inductor_random([16384, 1024], inductor_lookup_seed(inductor_seeds(1), 0), 'rand'), 0.1)
    y = mul(mul(x, keep), 1.125)
    return (y, keep)

# graph: a step of momentum in place
def forward(p: "f32[4096, 1024]", g: "f32[4096, 1024]", m: "f32[4096, 1024]"):
    velocity = add(mul(m, 0.9), g)
    a = copy_(m, velocity)
    b = copy_(p, sub(p, mul(velocity, 0.01)))
    return ()

# graph: transpose
# also: --arch sm_75
def forward(x: "bf16[8192, 4096]"):
    y = clone(t(x), memory_format=torch.contiguous_format)
    return (y,)

# graph: transpose of odd sizes
def forward(x: "f32[3001, 1777]"):
    y = clone(t(x), memory_format=torch.contiguous_format)
    return (y,)

# graph: image to channels last
def forward(x: "u8[64, 3, 224, 224]"):
    y = clone(div(x, 255.0), memory_format=torch.channels_last)
    return (y,)

# graph: merging heads
def forward(x: "bf16[16, 16, 1024, 64]"):
    y = clone(permute(x, [0, 2, 1, 3]), memory_format=torch.contiguous_format)
    return (y,)

# graph: rotary embedding
def forward(q: "bf16[4, 2048, 32, 128]", c: "bf16[2048, 1, 128]", s: "bf16[2048, 1, 128]"):
    turned = cat([neg(slice(q, 3, 64, 128)), slice(q, 3, 0, 64)], 3)
    y = add(mul(q, c), mul(turned, s))
    return (y,)

# graph: cat of channels
def forward(a: "f16[32, 96, 56, 56]", b: "f16[32, 32, 56, 56]", c: "f16[32, 7, 56, 56]"):
    y = cat([relu(a), b, c], 1)
    return (y,)

# graph: reflection padding
def forward(x: "f32[8, 64, 128, 128]"):
    y = reflection_pad2d(x, [3, 3, 3, 3])
    return (y,)

# graph: max pooling, channels last
# also: --arch sm_80
def forward(x: "bf16[64, 64, 112, 112][802816, 1, 7168, 64]"):
    r = max_pool2d_with_indices(x, [3, 3], [2, 2], [1, 1])
    return (r[0], r[1])

# graph: average pooling backward
def forward(g: "f32[32, 128, 28, 28]", x: "f32[32, 128, 56, 56]"):
    dx = avg_pool2d_backward(g, x, [2, 2], [2, 2])
    return (dx,)

# graph: global average pooling
def forward(x: "bf16[256, 2048, 7, 7][100352, 1, 14336, 2048]"):
    y = mean(x, [2, 3])
    return (y,)

# graph: bilinear upsampling
def forward(x: "f32[8, 64, 64, 64]"):
    y = upsample_bilinear2d(x, [128, 128], False)
    return (y,)

# graph: embedding
def forward(table: "bf16[50304, 768]", tokens: "i64[16, 1024]", places: "bf16[1024, 768]"):
    y = add(embedding(table, tokens), places)
    return (y,)

# graph: embedding backward
# also: --arch sm_80
def forward(g: "f32[16384, 768]", tokens: "i64[16384]"):
    dw = embedding_dense_backward(g, tokens, 30522, -1, False)
    return (dw,)

# graph: writing a cache
def forward(cache: "bf16[8, 8, 4096, 128]", at: "i64[1]", k: "bf16[8, 8, 1, 128]"):
    done = copy_(cache, index_put(cache, [None, None, at], k))
    return ()

# graph: running sum
# also: --arch sm_75
def forward(x: "f32[64, 65536]"):
    y = cumsum(x, 1)
    return (y,)

# graph: top 50
def forward(x: "f32[16, 32000]"):
    r = topk(x, 50)
    return (r[0], r[1])

# graph: the backward of unfold
def forward(g: "bf16[32, 384, 9, 512]"):
    y = index_put(zeros([32, 384, 520], dtype=torch.bfloat16), [None, None, add(unsqueeze(iota(9), 1), iota(512))], g, True)
    return (y,)

# graph: the backward of resizing, at given indices
def forward(g: "bf16[2, 128, 160, 238]", rows: "i64[160, 1]", columns: "i64[238]"):
    y = index_put(zeros([2, 128, 80, 119], dtype=torch.bfloat16), [None, None, rows, columns], g, True)
    return (y,)

# graph: assignments to parts of parts
def forward(x: "bf16[96, 4, 256, 512]", a: "bf16[96, 3, 256, 256]", b: "bf16[96, 256, 256]"):
    part = slice(x, 1, 1)
    first = slice_scatter(x, slice_scatter(part, copy(slice(part, 3, 0, 256), a), 3, 0, 256), 1, 1)
    plane = select(first, 1, 0)
    second = select_scatter(first, slice_scatter(plane, copy(slice(plane, 2, 256), b), 2, 256), 1, 0)
    y = softmax(second, 3)
    return (y,)

# graph: a padded gradient and its sum
def forward(x: "bf16[8192, 30522]", g: "bf16[8192, 30522]", top: "f32[8192, 1]"):
    grad = add(g, convert_element_type(exp(sub(x, top)), torch.bfloat16))
    total = sum(grad, [0])
    y = constant_pad_nd(grad, [0, 6])
    return (y, total)

# graph: the backward of a gate, with its sum
def forward(g: "bf16[4, 512, 1452]", x: "bf16[4, 1024, 1452]"):
    gate = sigmoid(slice(x, 1, 512))
    y = cat([mul(gate, g), mul(mul(mul(sub(1.0, gate), gate), slice(x, 1, 0, 512)), g)], 1)
    return (y, sum(y, [0, 2]))

# graph: the backward of a mean, with its sum and a constant
def forward(g: "bf16[128, 640, 1, 1]"):
    y = div(expand(g, [128, 640, 7, 7]), 49)
    return (y, sum(y, [0, 2, 3]), full([], 0.0))

# graph: a result that its second reader has the operands of
def forward(x: "bf16[128, 49, 2560]"):
    active = gelu(x)
    norm = mean(sum(mul(active, active), [1], True), [2], True)
    y = add(div(active, norm), x)
    return (y,)
