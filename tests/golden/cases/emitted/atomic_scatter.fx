# A copy of the base, then packets added atomically.
# expect: cuda
def forward(base: "f32[30000, 256]", at: "i64[4096]", rows: "f32[4096, 256]"):
    y = index_add(base, 0, at, rows)
    return (y,)
