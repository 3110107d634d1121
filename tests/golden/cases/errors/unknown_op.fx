# expect: error
def forward(x: "f32[4, 8]"):
    y = torch.ops.aten.frobnicate.default(x)
    return (y,)
