# What a row holds waits in shared memory.
# expect: cuda
def forward(x: "bf16[1024, 131072]"):
    y = log_softmax(x, -1)
    return (y,)
