# Paced blocks must leave their ticket at zero, since the split sum after them counts with it.
# dims: rows=333
# dims: rows=50
# schedule: row paced=1 outer=2 blocks=5; column splits=2 inner=1
# schedule: row paced=1 inner=24 outer=4 blocks=12
def forward(g: "f32[rows, 128]", x: "f32[rows, 128]", scale: "f32[rows, 1]", w: "f32[128]", gain: "f32[]"):
    normed = mul(x, scale)
    product = mul(g, normed)
    back = mul(sub(mul(g, w), mul(normed, mean(mul(product, w), [1], True))), mul(scale, gain))
    return (back, sum(product, [0]))
