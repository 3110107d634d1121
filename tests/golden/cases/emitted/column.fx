# Lanes run across the columns, and threads down them.
# expect: cuda
def forward(x: "bf16[16384, 1024]"):
    y = sum(x, [0])
    return (y,)
