# A few terms are written out, and a small result is computed again where it is read elsewhere.
# input x: special
# input rows: range(0, 50)
# input at: range(0, 2)
# expect: values launches
# graph: tiny reductions
def forward(x: "f32[32, 3]", y: "f32[50, 2]", rows: "i64[32]", at: "i64[32, 1]"):
    scores = index(y, [rows])
    _shifted = sub(scores, amax(scores, [1], True))
    _logs = sub(_shifted, log(sum(exp(_shifted), [1], True)))
    return (amax(x, [1]), amin(x, [1]), scores, sum(gather(_logs, 1, at)))
