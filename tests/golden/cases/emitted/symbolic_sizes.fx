# Both sizes are arguments of the kernel.
# expect: cuda
# dims: rows=4096 columns=1000
def forward(x: "bf16[rows, columns]", bias: "bf16[columns]"):
    y = softmax(add(x, bias), -1)
    return (y,)
