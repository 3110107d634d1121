// Decisions about symbolic sizes: taken on the example values, and remembered as guards.
#include "ir/polynomial.h"
#include "ir/scalar.h"

Scalar size_evaluate(const Expr *e, const int64_t *symbols) {
    if (e->op == OP_CONST)
        return e->value;
    if (e->op == OP_SYMBOL)
        return (Scalar){.i = symbols[e->detail]};
    Scalar args[MAX_TERMS];
    for (int i = 0; i < e->count; i++)
        args[i] = size_evaluate(e->args[i], symbols);
    return scalar_evaluate(e, args);
}

int64_t example_of(Context *cx, Expr *size) {
    if (is_const(size))
        return size->value.i;
    INVARIANT(cx, !size->axes && !(size->has & (HAS_LOAD | HAS_SEED)));
    return size_evaluate(size, cx->examples).i;
}

bool decide(Context *cx, Expr *condition) {
    bool holds = example_of(cx, condition);
    if (is_const(condition))
        return holds;
    Expr *guard = holds ? condition : expr_unary(cx, OP_NOT, condition);
    if (!ANY(known, cx->guards, *known == guard))
        PUSH(cx, cx->guards, guard);
    return holds;
}

bool decide_equal(Context *cx, Expr *a, Expr *b) {
    return decide(cx, index_equal(cx, a, b));
}

bool decide_less(Context *cx, Expr *a, Expr *b) {
    return decide(cx, index_less(cx, a, b));
}

int64_t decide_value(Context *cx, Expr *size) {
    int64_t value = example_of(cx, size);
    decide_equal(cx, size, index_const(cx, value));
    return value;
}

int64_t typical_of(Context *cx, Expr *size) {
    if (is_const(size))
        return size->value.i;
    int64_t *values = NEW_ARRAY(cx, int64_t, cx->symbols.count);
    for (int i = 0; i < cx->symbols.count; i++)
        values[i] = MAX(cx->examples[i], 2);
    return size_evaluate(size, values).i;
}

double planned(Context *cx, Expr *size) {
    int64_t value = size_evaluate(size, cx->planned).i;
    return (double)MAX(value, 1);
}
