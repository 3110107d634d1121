# Independent kernels share one grid.
# expect: cuda
def forward(a: "f32[3000]", b: "bf16[512, 40]", c: "i32[77]"):
    x = neg(a)
    y = mul(b, b)
    z = add(c, 1)
    return (x, y, z)
