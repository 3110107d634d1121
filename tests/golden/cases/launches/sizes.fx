# Tiny graphs, and sizes that are symbols.
# expect: launches

# graph: one number
def forward(step: "f32[]"):
    y = rsqrt(add(step, 1))
    return (y,)

# graph: tiny independent results
def forward(a: "f32[10]", b: "i64[3, 5]", c: "f32[7, 33]"):
    x = exp(a)
    y = sum(b, [1])
    z = softmax(c, 1)
    return (x, y, z)

# graph: layer norm of any batch
# also: --dim n=2
# also: --dim n=100
n = 4096
def forward(x: "bf16[n, 2048]", w: "bf16[2048]"):
    y = layer_norm(x, [2048], w, w)
    return (y,)

# graph: softmax of any length
# also: --dim n=20
# also: --dim n=100000
# also: --dim n=100000 --arch sm_80
n = 3000
def forward(x: "f32[64, n]"):
    p = softmax(x, -1)
    return (p,)

# graph: column sums of any shape
# also: --dim m=5
m = 20000
n = 512
def forward(x: "f32[m, n]"):
    y = sum(x, [0])
    return (y,)

# graph: transpose of any shape
m = 2048
n = 1000
def forward(x: "f16[m, n]"):
    y = clone(t(x), memory_format=torch.contiguous_format)
    return (y,)

# graph: pooling of any image
h = 120
w = 160
def forward(x: "f32[8, 32, h, w]"):
    y = avg_pool2d(x, [3, 3], [2, 2], [1, 1])
    return (y,)
