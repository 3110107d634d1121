# Ties keep their order. A thread, a warp or a block sorts a row, and longer rows are merged.
# dims: rows=1 columns=1
# dims: rows=70 columns=7
# dims: rows=3 columns=300
# dims: rows=2 columns=9001
# compare: exact
def forward(x: "bf16[rows, columns]"):
    up = sort(x, stable=True)
    return (up[0], up[1], argsort(x, dim=0, descending=True, stable=True))
