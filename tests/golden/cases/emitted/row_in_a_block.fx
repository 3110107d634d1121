# A block holds its row in registers.
# expect: cuda
def forward(x: "bf16[4096, 4096]", weight: "bf16[4096]"):
    y = rms_norm(x, [4096], weight, 1e-06)
    return (y,)
