# input x: special
# input scale: [8e-39, 9e-39, 0.0, 0.74, 0.75, 1.0, -3.0, 1e30, 3e38]
# compare: exact
def forward(x: "i64[4, 16]", scale: "f32[32]"):
    short = to(x, torch.uint16)
    word = view(x, torch.uint32)
    long = to(x, torch.uint64)
    power = to(scale, torch.float8_e8m0fnu)
    return (short, to(word, torch.int64), to(long, torch.float32), sort(long)[0], sort(word)[0], view(power, torch.uint8), to(power, torch.float32))
