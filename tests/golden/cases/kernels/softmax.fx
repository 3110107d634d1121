# Rows for part of a warp, a block, and many blocks; odd lengths misalign the rows.
# dims: rows=37 columns=12
# dims: rows=5 columns=1027
# dims: rows=2 columns=70000
# input x: normal(0, 3)
# schedule: row inner=64 cluster=4
# schedule: row inner=32 vector=2 resident=0
def forward(x: "bf16[rows, columns]"):
    wide = convert_element_type(x, torch.float32)
    e = exp(sub(wide, amax(wide, [-1], True)))
    return (convert_element_type(div(e, sum(e, [-1], True)), torch.bfloat16),)
