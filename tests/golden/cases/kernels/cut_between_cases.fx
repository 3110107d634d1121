# The copied half of a concatenation and its resampled half become kernels of their own.
# compare: bf16
def forward(skip: "bf16[1, 16, 41, 39]", low: "bf16[1, 16, 10, 20]"):
    _up = upsample_bilinear2d(low, [41, 39], True)
    return (cat([skip, _up], 1),)
