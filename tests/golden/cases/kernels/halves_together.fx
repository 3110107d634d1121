# The backward pass of a gate: one kernel computes both halves of the concatenation at each point.
def forward(g: "f32[2, 48, 130]", x: "f32[2, 96, 130]"):
    _gate = sigmoid(slice(x, 1, 48))
    both = cat([mul(_gate, g), mul(mul(mul(sub(1.0, _gate), _gate), slice(x, 1, 0, 48)), g)], 1)
    return (both, sum(both, [0, 2]))
