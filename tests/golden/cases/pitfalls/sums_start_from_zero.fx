# A sum of negative zeros is +0, however few they are. Their product keeps its sign.
# compare: exact
# input z: [-0.0]
# input one: [1]
def forward(z: "f32[1, 1, 4, 4]", one: "f32[1]"):
    single = slice(view(z, [16]), 0, 0, 1)
    sums = [sum(single), mean(single), nansum(single), sum(z), sum(z, [0]), sum(expand(single, [9]))]
    scans = [cumsum(single, 0), cumsum(z, 3), logcumsumexp(single, 0)]
    product = dot(single, one)
    filtered = conv2d(z, view(one, [1, 1, 1, 1]))
    return (sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], scans[0], scans[1], scans[2], product, filtered, avg_pool2d(z, [2, 2]), adaptive_avg_pool2d(z, [4, 2]), var_mean(single, correction=0)[1], prod(single))
