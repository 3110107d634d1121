# input t: range(0, 4)
def forward(x: "f32[9, 12]", t: "i64[9]"):
    a = _log_softmax(x, 1, False)
    b = _softmax(x, 0, False)
    c = logsumexp(x, [1])
    _loss = nll_loss_forward(a, t, None, 1, 2)
    d = _loss[0]
    e = nll_loss_backward(ones([]), a, t, None, 1, 2, _loss[1])
    return (a, b, c, d, e)
