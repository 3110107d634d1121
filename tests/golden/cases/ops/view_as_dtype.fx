# compare: exact
def forward(x: "f32[3, 4]", h: "bf16[3, 8]"):
    a = view(x, torch.int32)
    b = view(x, torch.uint8)
    c = view(h, torch.int64)
    d = view_as_real(_to_copy(x, dtype=torch.complex64))
    return (a, b, c, d)
