# The same as huge_moments, down columns.
# dims: n=7
# dims: n=3000
# schedule: resident=0
# input flat: [3e38, -1e30, 1e20, 1e-30]
# input spread: [1e37, 3e37, 2.5e37, 1.1e37, 2e36, 1.3e37, 4e37]
# compare: relative
def forward(flat: "f32[n, 8]", spread: "f32[n, 8]"):
    a = var_mean(flat, [0])
    b = var_mean(spread, [0])
    return (a[0], a[1], b[0], b[1])
