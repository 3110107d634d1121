# Each block recomputes the norm, and the second product loads its weights before it waits.
# expect: cuda
def forward(x: "bf16[1, 2048]", gain: "bf16[2048]", up: "i8[4096, 2048]", down: "bf16[256, 4096]"):
    hidden = relu(linear(rms_norm(x, [2048], gain, 1e-05), type_as(up, x)))
    y = linear(hidden, down)
    return (y,)
