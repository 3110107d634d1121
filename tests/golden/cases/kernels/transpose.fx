# dims: rows=130 columns=67
# compare: exact
# schedule: vector=1 blocks=2
def forward(x: "bf16[rows, columns]", y: "bf16[columns, rows]"):
    return (add(x, permute(y, [1, 0])),)
