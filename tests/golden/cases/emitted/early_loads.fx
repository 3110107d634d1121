# The last kernel loads `x` before it waits, but neither the sums nor what the first kernel stores.
# expect: cuda
def forward(x: "f32[4096, 256]", y: "f32[256, 4096]"):
    centred = tanh(erf(sub(y, mean(y, [1], True))))
    top = amax(view(centred, [4096, 256]), [0])
    out = add(mul(x, top), flip(view(centred, [4096, 256]), [0]))
    return (centred, out)
