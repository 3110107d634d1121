# A kept result is stored before it is widened, or recomputed by a reader that has its operands.
# compare: bf16
def forward(a: "bf16[600, 64]", b: "bf16[600, 64]", c: "bf16[600, 64]", d: "bf16[600, 64]", x: "bf16[8, 49, 128]", e: "bf16[40, 24]"):
    _wide = convert_element_type(add(add(a, b), mul(c, d)), torch.float32)
    centred = sub(_wide, add(mean(_wide, [0], True), mean(_wide, [1], True)))
    _active = gelu(x)
    _norm = mean(sum(mul(_active, _active), [1], True), [2], True)
    spread = div(expand(unsqueeze(e, 2), [40, 24, 49]), 49)
    return (centred, add(div(_active, _norm), x), spread, sum(spread, [0, 2]))
