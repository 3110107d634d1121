# The input's gradient needs sums along rows, and the parameters' need sums down columns. One read
# serves both: blocks leave partial column sums, and a small kernel finishes them.
rows = 16384

def forward(grad: "f32[rows, 768]", x: "f32[rows, 768]", mean: "f32[rows, 1]", rstd: "f32[rows, 1]", weight: "f32[768]"):
    normed = mul(sub(x, mean), rstd)
    scaled = mul(grad, weight)
    centred = sub(scaled, div(sum(scaled, [1], True), 768))
    along = mul(normed, div(sum(mul(scaled, normed), [1], True), 768))
    return (mul(sub(centred, along), rstd), sum(mul(grad, normed), [0]), sum(grad, [0]))
