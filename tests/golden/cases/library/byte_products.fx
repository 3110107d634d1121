# Products of 8-bit floats and integers.
# dims: rows=2
# dims: rows=131
# compare: f16
# input by_row: range(1, 2)
# input by_column: range(1, 2)
def forward(x: "f8e4m3fn[rows, 48]", w: "f8e4m3fn[32, 48]", g: "f8e5m2[rows, 48]", s: "f32[]",
            by_row: "f32[rows, 1]", by_column: "f32[1, 32]", bias: "f16[32]",
            i: "i8[rows, 20]", j: "i8[20, 7]"):
    whole = _scaled_mm(x, t(w), s, s, bias, None, torch.float16)
    rowwise = _scaled_mm(g, t(w), by_row, by_column, None, None, torch.float16, True)
    single = _scaled_mm(x, t(w), by_row, by_column, None, None, torch.float32)
    second = _scaled_mm_v2(x, t(w), [s], [0], [], [s], [0], [], None, torch.float32)
    one = _scaled_mm(slice(g, 0, 0, 1), t(w), slice(by_row, 0, 0, 1), by_column, bias, None, torch.float16)
    return (whole, rowwise, single, second, one, _int_mm(i, j))
