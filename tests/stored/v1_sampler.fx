def forward(
    logits: "bf16[batch, words]",
    temperature: "f32[batch]",
):
    x = convert_element_type(logits, torch.float32)
    t = unsqueeze(temperature, 1)
    sign = where(ge(t, 0), 1.0, -1.0)
    signed = mul(x, sign)
    weights = exp(div(sub(signed, amax(signed, [-1], True)), mul(sign, t)))
    probabilities = div(weights, sum(weights, [-1], True))
    seed = inductor_lookup_seed(inductor_seeds(1), 0)
    u = inductor_random([batch, words], seed, 'rand')
    noise = neg(where(ge(u, 0.9999999403953552), -5.9604644775390625e-08, log(u)))
    out0 = argmax(div(probabilities, noise), -1)
    return [out0]
