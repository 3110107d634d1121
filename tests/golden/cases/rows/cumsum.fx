# Part of a warp, a warp and a block for a row; rows cut into chunks; lanes across columns.
# dims: rows=1 columns=1
# dims: rows=37 columns=7
# dims: rows=3 columns=20011
# dims: rows=300 columns=130
# input x: range(0, 1)
def forward(x: "f32[rows, columns]", n: "i32[rows, columns]"):
    return (cumsum(x, 1), cumsum(x, 0), cumsum(n, -1), cumsum(n, 0, dtype=torch.int8))
