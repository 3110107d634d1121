# Which of equal values PyTorch's CPU kernel names is arbitrary, so only what places hold is stored.
# input s: special
# input n: range(0, 4)
def forward(s: "f32[6, 32]", n: "i32[5, 300]", h: "bf16[2, 40000]"):
    few = topk(s, 20)
    loose = topk(n, 100, 1, False, False)
    long = topk(h, 8)
    return (
        few[0], gather(s, 1, few[1]),
        sort(loose[0])[0], sum(gather(n, 1, loose[1]), [1]),
        long[0], gather(h, 1, long[1]),
        topk(h, 300)[0], topk(h, 0)[1],
    )
