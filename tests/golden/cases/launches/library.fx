# Library calls, and the kernels that lay out their operands.
# expect: launches

# graph: MLP
def forward(x: "bf16[4096, 1024]", up: "bf16[4096, 1024]", bias: "bf16[4096]", down: "bf16[1024, 4096]"):
    h = gelu(addmm(bias, x, t(up)))
    y = add(mm(h, t(down)), x)
    return (y,)

# graph: product with one row
def forward(x: "bf16[1, 4096]", w: "bf16[14336, 4096]"):
    y = silu(mm(x, t(w)))
    return (y,)

# graph: product of a strided operand
def forward(a: "f32[1024, 2048]", b: "f32[1024, 512]"):
    y = mm(slice(a, 1, 0, 2048, 2), b)
    return (y,)

# graph: attention on packed heads
# also: --arch sm_75
def forward(qkv: "f16[8, 1024, 3, 12, 64]"):
    heads = permute(qkv, [2, 0, 3, 1, 4])
    o = scaled_dot_product_attention(select(heads, 0, 0), select(heads, 0, 1), select(heads, 0, 2), is_causal=True)
    y = reshape(transpose(o, 1, 2), [8, 1024, 768])
    return (y,)

# graph: attention in float32
def forward(q: "f32[4, 8, 512, 64]", k: "f32[4, 8, 512, 64]", v: "f32[4, 8, 512, 64]"):
    y = scaled_dot_product_attention(q, k, v)
    return (y,)

# graph: convolutions, channels first
def forward(x: "f16[32, 64, 56, 56]", w: "f16[64, 64, 3, 3]", b: "f16[64]"):
    h = relu(conv2d(x, w, b, 1, 1))
    y = add(conv2d(h, w, b, 1, 1), x)
    return (y,)

# graph: depthwise convolution
# also: --arch sm_80
def forward(x: "bf16[32, 96, 56, 56][301056, 1, 5376, 96]", w: "bf16[96, 1, 7, 7]"):
    y = conv2d(x, w, None, 1, 3, 1, 96)
    return (y,)

# graph: products along columns whose sums outgrow a small GPU's shared memory
# also: --arch sm_120 --multiprocessors 8
def forward(x: "bf16[7, 256]", v: "bf16[24, 256][1, 24]", w: "f8e4m3fn[24, 256]"):
    h = sub(linear(x, v), linear(x, convert_element_type(w, torch.bfloat16)))
    y = add(h, cat([slice(h, 1, 12), slice(h, 1, 0, 12)], 1))
    return (y,)
