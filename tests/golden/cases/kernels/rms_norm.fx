# dims: rows=300 columns=64
# dims: rows=4 columns=4096
# schedule: row inner=8 outer=4 blocks=2
def forward(x: "f16[rows, columns]", weight: "f16[columns]"):
    wide = convert_element_type(x, torch.float32)
    scale = rsqrt(add(mean(pow(wide, 2), [-1], True), 1e-06))
    return (mul(convert_element_type(mul(wide, scale), torch.float16), weight),)
