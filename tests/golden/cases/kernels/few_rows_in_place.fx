# The threads past the last row repeat it, and may find it overwritten. None of that reaches a tile.
# schedule: vector=16
def forward(x: "f32[2, 12, 2, 32]", w: "f32[2, 12, 2, 32]"):
    _total = add(round(x), round(w))
    centred = sub(_total, amax(_total, [1], True))
    _turned = clone(permute(centred, [1, 3, 2, 0]), memory_format=torch.contiguous_format)
    sums = sum(_turned, [1])
    raised = add(_turned, 1)
    stored = copy_(w, neg(x))
    return (centred, sums, raised)
