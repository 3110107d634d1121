# dims: n=2 h=9
# dims: n=1 h=5
def forward(x: "f32[n, 4, h, 8]", w: "f32[6, 2, 3, 2]", bias: "f32[6]", line: "f32[n, 6, h]", volume: "f32[1, 2, 4, 5, 3]", cube: "f32[3, 2, 2, 2, 2]"):
    grouped = convolution(x, w, bias, [2, 1], [1, 2], [1, 2], False, [0, 0], 2)
    up = convolution(line, select(w, 3, 0), None, [3], [1], [2], True, [2], 3)
    same = conv2d(select(x, 0, 0), w, None, [1], 'same', [1], 2)
    solid = conv3d(volume, cube, None, [1, 2, 1], [1, 0, 1])
    return (grouped, up, same, solid)
