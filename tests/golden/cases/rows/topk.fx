# Selection in one stage and in several, and merges that are cut short.
# dims: rows=9 columns=5 k=5
# dims: rows=5 columns=100 k=4
# dims: rows=2 columns=20001 k=50
# dims: rows=1 columns=9001 k=2500
# input x: range(-1, 1)
# compare: exact
def forward(x: "f64[rows, columns]", k: "Sym(k)"):
    top = topk(x, k)
    return (top[0], top[1], topk(t(x), k, 0, False)[1])
