# Each new element depends on old ones far from it.
# input x: range(-1000, 1000)
def forward(x: "i32[30000]"):
    old = clone(x)
    _new = copy_(x, sub(flip(x, [0]), roll(x, [4097], [0])))
    return (old,)
