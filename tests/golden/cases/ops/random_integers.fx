def forward():
    _seeds = prims.inductor_seeds(2, device(type='cuda', index=0))
    a = prims.inductor_randint(-5, 1000, [7, 9], prims.inductor_lookup_seed(_seeds, 1))
    return (a,)
