# Rows of odd length begin with a short packet.
# expect: cuda
def forward(x: "f16[2048, 5003]"):
    y = amax(x, [-1])
    return (y,)
