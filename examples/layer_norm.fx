# A residual connection and the layer norm after it.
rows = 16384

def forward(x: "bf16[rows, 1024]", residual: "bf16[rows, 1024]", weight: "bf16[1024]", bias: "bf16[1024]"):
    total = add(x, residual)
    normed = native_layer_norm(total, [1024], weight, bias, 1e-05)
    return (total, normed[0])
