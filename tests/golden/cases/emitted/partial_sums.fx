# A kernel over rows also sums down the columns, in a row of partial sums for each block.
# expect: cuda
def forward(g: "f32[16384, 1024]", x: "f32[16384, 1024]"):
    product = mul(g, x)
    dx = sub(g, mean(product, [1], True))
    dw = sum(product, [0])
    return (dx, dw)
