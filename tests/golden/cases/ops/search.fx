# dims: n=37 m=50
# dims: n=600 m=9
# input edges: range(-20, 20)
# input x: range(-25, 25)
def forward(edges: "i64[3, n]", x: "i64[3, m]"):
    rows = sort(edges, -1)[0]
    counts = histc(to(x, torch.float32), 8, -16, 16)
    among = isin(x, mul(edges, 3))
    return (searchsorted(rows, x), bucketize(x, select(rows, 0, 1), right=True), counts, among)
