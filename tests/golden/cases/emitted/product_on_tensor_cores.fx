# Twelve rows make two tiles.
# expect: cuda
def forward(x: "f16[12, 1024]", weight: "f16[1024, 1024]", bias: "f16[1024]"):
    y = linear(x, weight, bias)
    return (y,)
