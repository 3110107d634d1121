# expect: error
def forward(x: "f32[4]"):
    y = view(x, torch.int32)
    _z = zero_(x)
    return (y,)
