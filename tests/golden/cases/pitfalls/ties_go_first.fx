# input x: range(-2, 3)
def forward(x: "i8[2, 41000]"):
    a = argmax(x, 1)
    b = argmin(x, 1)
    return (a, b)
