# A library reads through copies, and calls share the copies made for it, but never across a write.
def forward(a: "f32[12, 20]", w: "f32[20, 9][18, 2]", row: "f32[9]", x: "f32[1, 8, 6, 6]", filters: "f32[8, 8, 3, 3]"):
    _kept = clone(a)
    first = mm(a, w)
    _changed = copy_(select(w, 0, 3), row)
    _cleared = fill_(slice(a, 0, 2, 5), 1.5)
    second = mm(_kept, w)
    third = mm(a, w)
    _image = clone(x, memory_format=torch.channels_last)
    before = conv2d(_image, filters)
    _zeroed = fill_(slice(filters, 1, 0, 4), 0.0)
    _shifted = fill_(slice(x, 2, 0, 2), 2.0)
    after = conv2d(_image, filters)
    return (first, second, third, before, after)
