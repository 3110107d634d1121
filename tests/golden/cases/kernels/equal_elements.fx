# Equal elements of a row get equal results, whichever threads hold them.
# schedule: row cluster=8
# schedule: row inner=32 cluster=1 resident=0
# schedule: row inner=256 cluster=1 resident=0
# compare: exact
def forward(noise: "f32[32, 7001]"):
    levels: "f32[32, 7001]" = floor(noise)
    x: "f32[32, 7001]" = mul(levels, 0.37)
    is_zero: "b8[32, 7001]" = eq(levels, 0)
    norm: "f32[32, 7001]" = layer_norm(x, [7001])
    shares: "f32[32, 7001]" = softmax(x, -1)
    norms_differ: "b8[32]" = ne(amax(where(is_zero, norm, -9.0), [1]), amin(where(is_zero, norm, 9.0), [1]))
    shares_differ: "b8[32]" = ne(amax(where(is_zero, shares, 0.0), [1]), amin(where(is_zero, shares, 1.0), [1]))
    return (sum(norms_differ), sum(shares_differ))
