# A sweep of a tridiagonal solve: each column is read from the patch or the base that holds it.
def forward(d: "f32[5, 10]", w: "f32[5, 10]"):
    _d1 = select_scatter(d, sub(select(d, 1, 1), mul(select(w, 1, 1), select(d, 1, 0))), 1, 1)
    _d2 = select_scatter(_d1, sub(select(_d1, 1, 2), mul(select(w, 1, 2), select(_d1, 1, 1))), 1, 2)
    _d3 = select_scatter(_d2, sub(select(_d2, 1, 3), mul(select(w, 1, 3), select(_d2, 1, 2))), 1, 3)
    _d4 = select_scatter(_d3, sub(select(_d3, 1, 4), mul(select(w, 1, 4), select(_d3, 1, 3))), 1, 4)
    _changed = mul_(d, 2)
    return (_d4, neg(select(_d4, 1, 2)), neg(select(_d4, 1, 9)), sum(select(_d4, 0, 1)))
