# The threads that merge a row's states may themselves stand in another row.
# input logits: normal(0, 2)
# input temperature: [0.01, 30, 0.5, 4]
# schedule: row inner=8 outer=4 cluster=2
# schedule: row inner=32 outer=4 splits=3
def forward(logits: "f32[24, 700]", temperature: "f32[24, 1]", other: "f32[24, 700]"):
    _weights = exp(div(sub(logits, amax(logits, [-1], True)), abs(temperature)))
    _u = inductor_random([24, 700], inductor_lookup_seed(inductor_seeds(1), 0), 'rand')
    _noise = neg(where(ge(_u, 0.9999999403953552), -5.960464477539063e-08, log(_u)))
    tokens = argmax(div(div(_weights, sum(_weights, [-1], True)), _noise), -1)
    totals = sum(exp(div(sub(other, amax(other, [-1], True)), abs(temperature))), [-1])
    return (tokens, totals)
