# Groups of rows in tiles: an empty one, one over a tile long, and sides that end inside a packet.
# input ends: [3, 3, 140, 150]
# input few: [2, 5, 5, 13]
# input three: [1, 1, 1, 2, 2, 2, 2, 3]
def forward(x: "bf16[150, 200]", w: "bf16[4, 24, 200]", v: "f16[4, 24, 136]", ends: "i32[4]",
            y: "f32[13, 40]", z: "f32[4, 40, 12]", few: "i32[4]", u: "bf16[8, 24, 64]", three: "i32[8]"):
    deep = _grouped_mm(slice(x, 1, 0, 195), transpose(slice(w, 2, 0, 195), 1, 2), ends)
    half = _to_copy(slice(y, 1, 0, 24), dtype=torch.float16)
    wide = _grouped_mm(half, slice(v, 2, 0, 131), few)
    single = _grouped_mm(y, z, few)
    by_depth = _grouped_mm(t(slice(x, 1, 0, 20)), slice(x, 1, 8, 19), ends)
    single_by_depth = _grouped_mm(t(y), slice(y, 1, 4, 12), few)
    by_columns = _grouped_mm(transpose(z, 1, 2), t(y), few)
    # Few rows are dot products.
    rows = slice(slice(x, 0, 0, 3), 1, 0, 64)
    chosen = _grouped_mm(rows, transpose(u, 1, 2), three)
    again = _grouped_mm(relu(chosen), u, three)
    return (deep, wide, single, by_depth, single_by_depth, by_columns, chosen, again)
