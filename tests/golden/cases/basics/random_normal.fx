def forward():
    return (inductor_random([300], inductor_lookup_seed(inductor_seeds(1), 0), 'randn'),)
