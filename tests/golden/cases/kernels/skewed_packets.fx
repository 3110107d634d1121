# Packets of small elements that start inside a word, at the edges of rows and of their buffers.
# schedule: vector=8
# schedule: vector=4 inner=32 unroll=2 resident=0
# schedule: vector=2
# input keep: range(0, 2)
# input table: range(0, 100)
# input places: range(0, 100)
# compare: bf16
def forward(
    x: "bf16[7, 301][304, 1]",
    y: "f16[7, 301]",
    keep: "b8[7, 301][303, 1]",
    table: "f32[100]",
    places: "i16[5, 77]",
):
    _sum = where(keep, add(x, y), 0.0)
    padded = constant_pad_nd(y, [3, 0])
    _places = prims.convert_element_type(constant_pad_nd(places, [1, 2]), torch.int64)
    return (sub(_sum, amax(_sum, [1], True)), padded, index(table, [_places]))
