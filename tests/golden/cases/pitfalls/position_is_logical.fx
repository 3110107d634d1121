# A flat position counts in row-major order, whatever the strides.
# input x: range(0, 4)
def forward(x: "i32[7, 9]"):
    a = argmax(t(neg(x)))
    b = argmin(t(x))
    return (a, b)
