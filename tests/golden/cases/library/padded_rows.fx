# Rows of 259 get an aligned stride from the kernel that computes them, for both products.
# compare: bf16
def forward(x: "bf16[160, 259]", hidden: "bf16[160, 128]", weight: "bf16[259, 128]"):
    _gradient = neg(x)
    by_weight = mm(t(_gradient), hidden)
    by_hidden = mm(_gradient, weight)
    logits = relu(mm(hidden, t(weight)))
    return (by_weight, by_hidden, logits)
