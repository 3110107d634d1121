# expect: error
def forward(x: "bf16[4, 8]"):
    y: "f32[4, 8]" = exp(x)
    return (y,)
