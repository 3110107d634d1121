# dims: rows=9 columns=768
# dims: rows=3 columns=20001
# input x: normal(3, 1)
# schedule: row inner=128 cluster=2
def forward(x: "f32[rows, columns]", weight: "f32[columns]", bias: "f32[columns]"):
    moments = var_mean(x, [-1], correction=0, keepdim=True)
    scale = rsqrt(add(moments[0], 1e-05))
    y = add(mul(mul(sub(x, moments[1]), scale), weight), bias)
    return (y, moments[1], scale)
