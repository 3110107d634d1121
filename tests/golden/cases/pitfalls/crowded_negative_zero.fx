# Only negative zeros add up to a negative zero, however many additions a target takes.
# compare: exact
# input base: [-0.0]
# input row: [0, 1, 2, 2]
# input term: [-0.0, 0.0, 1, -1]
def forward(base: "f32[4, 32]", row: "i64[8192]", term: "f32[8192, 1]"):
    wide = index_put(base, [row], term, True)
    _half = convert_element_type(base, torch.float16)
    narrow = index_put(_half, [row], convert_element_type(term, torch.float16), True)
    _double = convert_element_type(base, torch.float64)
    widest = index_put(_double, [row], convert_element_type(term, torch.float64), True)
    from_negative = index_put(full([4, 32], -0.0), [row], term, True)
    from_positive = index_put(full([4, 32], 0.0), [row], term, True)
    return (wide, narrow, widest, from_negative, from_positive)
