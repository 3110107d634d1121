# float8_e4m3fn saturates, and float8_e5m2 overflows to infinity.
# compare: exact
# input x: [416, 448, 464, 465, 480, -1000, 57344, 61440, 1e30, -3e38, 1]
# input y: special
def forward(x: "f32[33]", y: "bf16[32]"):
    a = convert_element_type(x, torch.float8_e4m3fn)
    b = convert_element_type(x, torch.float8_e5m2)
    c = convert_element_type(y, torch.float8_e4m3fn)
    d = convert_element_type(full([3], 1000.0), torch.float8_e4m3fn)
    return (a, b, c, d, convert_element_type(a, torch.float32))
