# The argmax of a softmax over noise takes one pass.
# expect: cuda
def forward(logits: "f32[8, 50000]"):
    p = softmax(logits, -1)
    u = inductor_random([8, 50000], inductor_lookup_seed(inductor_seeds(1), 0), 'rand')
    token = argmax(div(p, neg(log(u))), -1)
    return (token,)
