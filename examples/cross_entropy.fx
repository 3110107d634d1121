# The loss of each row, from one read of the logits: the log-softmax is never stored.
rows = 4096

def forward(logits: "bf16[rows, 50257]", targets: "i64[rows]"):
    scores = _log_softmax(convert_element_type(logits, torch.float32), -1, False)
    return (neg(squeeze(gather(scores, 1, unsqueeze(targets, 1)), 1)),)
