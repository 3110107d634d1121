# Few long rows, each held by a cluster.
# expect: cuda
def forward(x: "f32[8, 65536]"):
    y = softmax(x, -1)
    return (y,)
