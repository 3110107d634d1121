# Long rows are scanned in chunks, from the totals of those before.
# expect: cuda
def forward(x: "f32[4, 200000]"):
    y = cumsum(x, -1)
    return (y,)
