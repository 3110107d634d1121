# Additions go straight into a later sum only if what they read is still there.
# input at: range(0, 6)
def forward(base: "f32[6, 4]", other: "f32[6, 4]", at: "i64[10]", terms: "f32[10, 4]"):
    _gathered = index_add(base, 0, at, terms)
    _changed = fill_(slice(terms, 0, 0, 5), 100.0)
    return (add(_gathered, exp(other)),)
