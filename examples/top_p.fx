# Nucleus (top-p) sampling: keep the likeliest tokens until their mass reaches p, and draw one.
# Dividing probabilities by Exp(1) noise and taking the largest draws from those that are left.
batch = 4

def forward(logits: "bf16[batch, 128256]"):
    ranked = sort(logits, descending=True, stable=True)
    probabilities = softmax(convert_element_type(ranked[0], torch.float32), -1)
    before = sub(cumsum(probabilities, -1), probabilities)
    nucleus = where(lt(before, 0.9), probabilities, 0.0)
    seed = inductor_lookup_seed(inductor_seeds(1), 0)
    u = inductor_random([batch, 128256], seed, 'rand')
    noise = neg(where(ge(u, 0.9999999403953552), -5.960464477539063e-08, log(u)))
    rank = argmax(div(nucleus, noise), -1, True)
    tokens = squeeze(gather(ranked[1], -1, rank), -1)
    return (tokens,)
