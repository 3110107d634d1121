# A result that is returned in the library's own layout is stored there by the library.
# compare: bf16
def forward(x: "bf16[2, 8, 5, 5]", w: "bf16[8, 8, 3, 3]"):
    y = convolution(x, w, None, [1, 1], [1, 1], [1, 1], False, [0, 0], 1)
    last = clone(y, memory_format=torch.channels_last)
    again = clone(y, memory_format=torch.channels_last)
    return (last, select(last, 0, 1), again, sum(y, [0, 2, 3]))
