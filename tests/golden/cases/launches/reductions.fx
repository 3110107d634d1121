# Softmaxes, losses and plain reductions.
# expect: launches

# graph: masked softmax of scores
# also: --arch sm_80
def forward(s: "bf16[8, 12, 1024, 1024]", mask: "bf16[8, 1, 1, 1024]"):
    p = softmax(add(mul(s, 0.125), mask), -1)
    return (p,)

# graph: softmax of 197 columns
# also: --arch sm_75
def forward(s: "f16[64, 12, 197, 197]"):
    p = softmax(s, -1)
    return (p,)

# graph: softmax of 8 experts
def forward(s: "f32[32768, 8]"):
    p = softmax(s, -1)
    return (p,)

# graph: softmax of a vocabulary
# also: --arch sm_80
# also: --arch sm_75
def forward(x: "f32[16, 151936]"):
    p = softmax(x, -1)
    return (p,)

# graph: softmax over channels
def forward(x: "f32[16, 21, 256, 256]"):
    p = softmax(x, 1)
    return (p,)

# graph: softmax backward
def forward(g: "bf16[65536, 512]", p: "bf16[65536, 512]"):
    dx = _softmax_backward_data(g, p, -1, torch.bfloat16)
    return (dx,)

# graph: cross entropy of odd rows
# also: --arch sm_80
def forward(x: "bf16[4096, 50257]", target: "i64[4096]"):
    logs = log_softmax(convert_element_type(x, torch.float32), -1)
    loss = nll_loss_forward(logs, target, None, 1, -100)
    return (loss[0], loss[1])

# graph: cross entropy backward
# also: --arch sm_80
def forward(g: "f32[]", logs: "f32[4096, 32000]", target: "i64[4096]", total: "f32[]"):
    picked = nll_loss_backward(g, logs, target, None, 1, -100, total)
    dx = _log_softmax_backward_data(picked, logs, 1, torch.float32)
    return (dx,)

# graph: greedy tokens
def forward(x: "bf16[32, 128256]"):
    token = argmax(x, -1)
    return (token,)

# graph: norm of a whole tensor
# also: --arch sm_75
def forward(g: "f32[8192, 3072]"):
    n = linalg_vector_norm(g)
    return (n,)

# graph: gradient of a bias
# also: --arch sm_80
def forward(g: "bf16[32768, 3072]"):
    db = sum(g, [0])
    return (db,)

# graph: sums of three columns
def forward(x: "f32[2000000, 3]"):
    across = sum(x, [1])
    down = sum(x, [0])
    return (across, down)

# graph: variance in float64
def forward(x: "f64[512, 10007]"):
    r = var_mean(x, [1])
    return (r[0], r[1])

# graph: scaling rows to float8
def forward(x: "bf16[8192, 7168]"):
    scale = div(amax(abs(x), [-1], True), 448.0)
    q = convert_element_type(div(x, scale), torch.float8_e4m3fn)
    return (q, scale)

# graph: softmax under a gathered mask that its heads share
def forward(x: "bf16[32, 16, 128, 128]", position: "i64[128]", sequence: "i64[32, 128]"):
    ids = index(sequence, [None, position])
    same = eq(view(ids, [32, 1, 128, 1]), view(ids, [32, 1, 1, 128]))
    causal = le(view(position, [1, 128]), view(position, [128, 1]))
    mask = where(bitwise_and(causal, same), full([], 0.0), full([], -1e30))
    y = _softmax(add(x, mask), -1, False)
    return (_to_copy(y, dtype=torch.bfloat16),)
