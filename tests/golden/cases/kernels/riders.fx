# Small maps ride in the grid of a kernel with other blocks.
# schedule: row inner=96
# expect: values launches
# graph: riders
def forward(a: "f32[700]", x: "f32[96, 384]", b: "i32[3, 50]"):
    before = neg(a)
    scaled = div(x, sum(abs(x), [1], True))
    return (before, scaled, add(b, 1))
