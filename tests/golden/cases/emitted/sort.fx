# A team sorts each row on chip.
# expect: cuda
def forward(x: "f32[2048, 500]"):
    y = sort(x, descending=True, stable=True)
    return (y[0], y[1])
