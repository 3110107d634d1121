# compare: exact
def forward(x: "bf16[96]", y: "f32[96]"):
    a = sub(add(x, 128), 128)
    b = fmod(mul(_to_copy(_to_copy(y, dtype=torch.float16), dtype=torch.float32), 4096), 3)
    return (a, b)
