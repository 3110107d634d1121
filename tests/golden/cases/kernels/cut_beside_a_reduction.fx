# A reduction of a concatenation is cut along the axis that it keeps.
# compare: bf16
def forward(a: "bf16[16, 64, 256]", b: "bf16[16, 64, 256]", c: "bf16[16, 64, 512]"):
    return (mean(cat([tanh(sin(a)), erf(cos(b)), expm1(sin(c))], 2), [1]),)
