# Assignments to parts of parts. The gaps of a replaced view still hold the base, and what is
# mutated later does not change it.
def forward(x: "f32[3, 4, 6, 9]", y: "f32[3, 3, 6, 5]", z: "f32[3, 4, 2]", keep: "b8[3, 4, 2]"):
    _part = slice(x, 1, 0, 3)
    _inner = slice_scatter(_part, copy(slice(_part, 3, 4), y), 3, 4)
    _first = slice_scatter(x, _inner, 1, 0, 3)
    _plane = select(_first, 1, -1)
    _rows = slice(_plane, 1, 1, 5)
    _old = slice(_rows, 2, 1, 5, 2)
    _new = copy(_old, where(keep, _old, z))
    second = select_scatter(_first, slice_scatter(_plane, slice_scatter(_rows, _new, 2, 1, 5, 2), 1, 1, 5), 1, -1)
    _gapped = copy(slice(x, 3, 4), slice(y, 1, 0, 1))
    _changed = mul_(y, 2)
    return (second, clone(as_strided(_gapped, [40], [1], 0)), clone(_gapped), clone(transpose(_gapped, 0, 1)))
