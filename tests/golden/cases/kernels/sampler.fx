# dims: batch=1 words=50257
# dims: batch=6 words=32000
# dims: batch=280 words=1000
# input logits: normal(0, 2)
# input temperature: [0.7, 1, 0, -0.5, 2.5, 0.01]
# schedule: row inner=64 splits=3
def forward(logits: "bf16[batch, words]", temperature: "f32[batch]"):
    x = convert_element_type(logits, torch.float32)
    t = unsqueeze(temperature, 1)
    sign = where(ge(t, 0), 1.0, -1.0)
    signed = mul(x, sign)
    weights = exp(div(sub(signed, amax(signed, [-1], True)), mul(sign, t)))
    probabilities = div(weights, sum(weights, [-1], True))
    seed = inductor_lookup_seed(inductor_seeds(1), 0)
    u = inductor_random([batch, words], seed, 'rand')
    noise = neg(where(ge(u, 0.9999999403953552), -5.960464477539063e-08, log(u)))
    return (argmax(div(probabilities, noise), -1),)
