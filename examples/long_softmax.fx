# A softmax over a vocabulary. No block can hold such a row, so a cluster of blocks does.
rows = 1024

def forward(x: "bf16[rows, 131072]"):
    return (_softmax(x, -1, False),)
