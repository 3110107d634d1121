# The forced schedule would need more shared memory than a block has, so it does not apply.
# schedule: column vector=16 outer=256 cluster=8
def forward(x: "f64[2, 4096]"):
    return (argmin(x, 0), argmax(x, 0), argmax(abs(x), 0), argmin(abs(x), 0))
