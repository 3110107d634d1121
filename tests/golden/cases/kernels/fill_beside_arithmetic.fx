# A compute-bound kernel also stores a returned constant of its size.
# compare: bf16
# expect: values launches
# graph: fill beside arithmetic
def forward(x: "bf16[96, 384]"):
    y = erf(tanh(exp(_softmax(x, -1, False))))
    return (y, full([96, 384], 2.0, dtype=torch.bfloat16))
