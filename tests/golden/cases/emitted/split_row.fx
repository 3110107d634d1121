# The last block to finish merges the states of the others.
# expect: cuda
def forward(x: "f32[16777216]"):
    y = sum(mul(x, x))
    return (y,)
