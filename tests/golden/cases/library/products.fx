# dims: rows=5 depth=7
# dims: rows=1 depth=1
# dims: rows=3 depth=0
# dims: rows=70 depth=33
def forward(a: "f32[rows, depth]", b: "f32[depth, 6][1, depth]", v: "f32[depth]", stack: "f32[2, 1, rows, depth]", others: "f32[3, depth, 6]", bias: "f32[6]", c: "f32[rows, 1]"):
    plain = mm(a, b)
    vector = mv(a, v)
    left = matmul(v, others)
    scalar = dot(v, v)
    broadcast = matmul(stack, others)
    layer = linear(stack, t(b), bias)
    scaled = addmm(c, a, b, beta=0.5, alpha=-2)
    batched = baddbmm(bias, expand(a, [3, rows, depth]), others)
    return (plain, vector, left, scalar, broadcast, layer, scaled, batched)
