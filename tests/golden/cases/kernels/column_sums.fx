# Row and column reductions of one read, as in a layer norm's backward pass.
# dims: rows=700 columns=96
# dims: rows=13 columns=1001
# schedule: row blocks=3; column splits=4
def forward(x: "f32[rows, columns]", grad: "f32[rows, columns]"):
    product = mul(x, grad)
    dx = sub(grad, mul(x, mean(product, [1], True)))
    return (dx, sum(product, [0]), amax(grad, [0]))
