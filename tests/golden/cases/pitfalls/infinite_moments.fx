# An infinity makes the variance NaN, wherever in a thread's share it comes.
# dims: n=7
# dims: n=3003
# schedule: resident=0
# schedule: inner=1 splits=1 resident=0
# input x: [1, 2, 3, inf, 5, 6, 7]
def forward(x: "f32[n, 8]"):
    return (var(x, [0]),)
