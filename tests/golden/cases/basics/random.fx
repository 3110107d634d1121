# compare: exact
def forward(x: "f32[50, 7]"):
    seeds = inductor_seeds(2)
    u = inductor_random([7, 50], inductor_lookup_seed(seeds, 1), 'rand')
    return (add(permute(u, [1, 0]), x), seeds)
