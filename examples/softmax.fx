# A softmax over each row. The row stays in registers, so it is read once and written once.
rows = 8192

def forward(x: "bf16[rows, 4096]"):
    wide = convert_element_type(x, torch.float32)
    e = exp(sub(wide, amax(wide, [-1], True)))
    return (convert_element_type(div(e, sum(e, [-1], True)), torch.bfloat16),)
