# A packet for each thread, with an operand that is broadcast and a short last packet.
# expect: cuda
def forward(x: "bf16[1001, 1023]", scale: "f32[]"):
    y = mul(silu(x), scale)
    return (y,)
