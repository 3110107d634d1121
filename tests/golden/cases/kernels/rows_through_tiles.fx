# Operands of a row reduction that are adjacent across rows: a bias with its heads last, a result
# that is stored so, and both at once. The last block has fewer rows than the others.
# dims: b=3 n=40
# dims: b=67 n=37
# schedule: outer=4
# schedule: outer=8 inner=4
# schedule: outer=3 resident=0 inner=2 unroll=2
def forward(x: "f32[b, 8, 5, n]", bias: "f32[b, 5, n, 8]", h: "bf16[b, n, 22]", g: "bf16[b, 22, n]"):
    weights = _softmax(add(x, permute(bias, [0, 3, 1, 2])), -1, False)
    centred = sub(g, amax(g, [2], True))
    turned = clone(permute(centred, [0, 2, 1]), memory_format=torch.contiguous_format)
    mixed = maximum(centred, permute(h, [0, 2, 1]))
    return (weights, centred, turned, sub(mixed, amin(mixed, [2], True)))
