# A thread computes neighbouring outputs from the loads that they share.
# expect: cuda
def forward(x: "f32[64, 64, 56, 56][200704, 1, 3584, 64]"):
    y = avg_pool2d(x, [4, 4], [1, 1])
    return (y,)
