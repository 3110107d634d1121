# A kernel with reductions runs over a part of another's axes: a slice of its result, or what it pads.
# expect: values launches
# graph: reductions over a window
def forward(x: "f32[20, 64]", y: "f32[4, 16, 60]"):
    scaled = tanh(erf(x))
    _part = slice(scaled, 0, 1, 18)
    padded = constant_pad_nd(y, [4, 4])
    _raised = add(y, 1.0)
    return (scaled, sum(_part, [0]), amax(sub(_part, 2.0), [0]), padded, sum(_raised, [0, 2]))
