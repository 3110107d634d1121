# The mean of huge values is finite, and their variance is zero or infinite, but never NaN.
# dims: n=5
# dims: n=777
# dims: n=40000
# schedule: resident=0
# schedule: splits=3
# input flat: [3e38]
# input narrow: [-3e38]
# input wide: [1.7e308]
# input spread: [1e37, 3e37, 2.5e37, 1.1e37, 2e36, 1.3e37, 4e37]
# compare: relative
def forward(flat: "f32[2, n]", narrow: "bf16[2, n]", wide: "f64[2, n]", spread: "f32[2, n]"):
    a = var_mean(flat, [1], correction=0)
    b = std_mean(narrow, [1])
    c = var_mean(wide, [1])
    d = var_mean(spread, [1])
    return (a[0], a[1], b[0], b[1], c[0], c[1], d[0], d[1])
