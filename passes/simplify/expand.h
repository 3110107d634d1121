// Writes a value as one expression of its indices, through the pointwise kernels that define what
// it loads. It ignores the order of steps, which matters once inputs are updated in place.
#pragma once

#include "ir/uses.h"
#include "ir/walk.h"

typedef struct {
    Rewriter rewriter;
    Uses uses;
    bool is_for_use; // it keeps predicates, and stops at loads of narrow floats
    Map definitions; // buffer -> its kernel, expanded
    int nesting;
} Expander;

Expander *expander_new(Context *cx, const Plan *plan);
Expr *expand(Expander *x, Expr *e);
// With the view's dimension n on the axis in slot n.
Expr *expand_view(Expander *x, View view);
