# PyTorch's float32 spelling: whole, and in core ATen with grouped heads and a query that sees no key.
# input seen: [1, 0, 1, 1, 1, 1, 1]
# compare: bf16
# dims: n=16
# dims: n=11
def forward(x: "bf16[2, n, 4, 8]", y: "bf16[2, n, 4, 8]", z: "bf16[2, 2, n, 8]", seen: "b8[2, 1, n, 1]"):
    _q = mul(_to_copy(transpose(x, 1, 2), dtype=torch.float32), 0.5)
    _k = _to_copy(transpose(y, 1, 2), dtype=torch.float32)
    _w = _safe_softmax(matmul(_q, mul(transpose(_k, -2, -1), 0.5)), -1)
    plain = _to_copy(matmul(_w, _k), dtype=torch.bfloat16)
    _z = reshape(expand(unsqueeze(_to_copy(z, dtype=torch.float32), 2), [2, 2, 2, n, 8]), [2, 4, n, 8])
    _s = add(matmul(_q, transpose(_z, -2, -1)), where(seen, 0.0, -inf))
    _unseen = logical_not(any(logical_not(eq(_s, -inf)), -1, True))
    _u = where(_unseen, zeros_like(_s), _softmax(_s, -1, False))
    masked = _to_copy(matmul(_u, _z), dtype=torch.bfloat16)
    return (plain, masked)
