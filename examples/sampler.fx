# An LLM's token sampler: softmax at a temperature, exponential noise, argmax.
# Dividing probabilities by Exp(1) noise and taking the largest draws one token from each row.
batch = 4

def forward(logits: "bf16[batch, 32000]", temperature: "f32[batch]"):
    x = convert_element_type(logits, torch.float32)
    t = unsqueeze(temperature, 1)
    sign = where(ge(t, 0), 1.0, -1.0)
    signed = mul(x, sign)
    top = amax(signed, [-1], True)
    weights = exp(div(sub(signed, top), mul(sign, t)))
    probabilities = div(weights, sum(weights, [-1], True))
    seed = inductor_lookup_seed(inductor_seeds(1), 0)
    u = inductor_random([batch, 32000], seed, 'rand')
    noise = neg(where(ge(u, 0.9999999403953552), -5.960464477539063e-08, log(u)))
    tokens = argmax(div(probabilities, noise), -1)
    return (tokens,)
