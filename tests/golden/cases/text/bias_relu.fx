# expect: source
def forward(x: "bf16[8, 64]", bias: "bf16[64]"):
    shifted = add(x, bias)
    y = relu(shifted)
    return (y,)
