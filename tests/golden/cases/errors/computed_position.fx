# Only the last position, 6.0, is out of range.
# expect: error
def forward(x: "f32[4, 6]"):
    at = _to_copy(mul(arange(13), 0.5), dtype=torch.int64)
    y = index(x, [None, at])
    return (y,)
