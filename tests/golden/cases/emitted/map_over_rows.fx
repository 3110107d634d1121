# Parameters that vary along the lanes are loaded once for several rows.
# expect: cuda
def forward(x: "bf16[64, 128, 28, 28][100352, 1, 3584, 128]", scale: "f32[128, 1, 1]", shift: "f32[128, 1, 1]"):
    y = relu(add(mul(x, scale), shift))
    return (y,)
