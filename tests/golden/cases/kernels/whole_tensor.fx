# Many equal values, so the first position must win across blocks.
# dims: n=3
# dims: n=100003
# schedule: row inner=32 splits=7 unroll=2
def forward(x: "i32[n]"):
    return (sum(x), argmax(x), argmin(x), any(eq(x, 9)))
