# One block has all the rows and threads to spare, which must not store beyond their tile's line.
# schedule: vector=2 inner=4 outer=32
def forward(x: "f32[28, 8]"):
    centred = sub(x, amax(x, [1], True))
    return (centred, clone(t(centred), memory_format=torch.contiguous_format))
