# Operands that disagree on the fastest axis meet through shared memory.
# expect: cuda
def forward(a: "f32[2048, 1024]", b: "f32[1024, 2048]"):
    y = add(a, t(b))
    return (y,)
