// Sums that need no loop over an axis: those whose terms along it are all equal, or equal but for
// one, or very few.
#include "passes/simplify/simplify.h"

// For `axis == g`, the g.
static Expr *compared_with(Context *cx, Expr *test, int slot) {
    if ((test->op != OP_EQ && test->op != OP_NE) || !is_integer(test->args[0]->dtype))
        return NULL;
    int side = (test->args[1]->axes & AXIS_BIT(slot)) != 0;
    Expr *axis = expr_cast(cx, DT_INDEX, test->args[side]), *other = test->args[!side];
    return axis->op == OP_AXIS && axis->detail == slot && !(other->axes & AXIS_BIT(slot))
               ? expr_cast(cx, DT_INDEX, other)
               : NULL;
}

static Expr *repeated(Context *cx, Expr *term, Expr *count) {
    return expr_binary(cx, OP_MUL, term, expr_cast(cx, term->dtype, count));
}

// Where the terms differ only by whether the axis equals one index, there are just two of them.
static Expr *sum_of_one_hot(Context *cx, Expr *term, int slot, Expr *extent) {
    EACH (node, expr_nodes(cx, term, 0)) {
        Expr *hot = compared_with(cx, *node, slot);
        if (!hot)
            continue;
        Expr *hit = expr_replace(cx, term, *node, expr_bool(cx, (*node)->op == OP_EQ));
        Expr *miss = expr_replace(cx, term, *node, expr_bool(cx, (*node)->op != OP_EQ));
        if ((hit->axes | miss->axes) & AXIS_BIT(slot) || extent->lo < 2)
            return NULL;
        return expr_binary(cx, OP_ADD, expr_select(cx, index_in_range(cx, hot, extent), hit, miss),
                           repeated(cx, miss, index_offset(cx, extent, -1)));
    }
    return NULL;
}

static Expr *loopless_sum(Rewriter *rewriter, Expr *e) {
    Context *cx = rewriter->cx;
    const Kernel *kernel = rewriter->data;
    if (e->op != OP_RESULT || e->args[0]->detail != REDUCE_SUM || e->dtype == DT_BOOL)
        return e;
    Expr *term = e->args[0]->args[0];
    AxisSet axes = reduced_axes(e->args[0]), varying = axes & term->axes;
    Expr *repeats = kernel_extent(cx, kernel, axes & ~varying), *sum = varying ? NULL : term;
    if (varying && !(varying & (varying - 1)))
        sum = sum_of_one_hot(cx, term, first_axis(varying), kernel->extent[first_axis(varying)]);
    return sum ? expr_reduced(cx, REDUCE_SUM, 0, repeated(cx, sum, repeats))
               : repeated(cx, expr_reduced(cx, REDUCE_SUM, varying, term), repeats);
}

// A few terms are written out, so that the result is pointwise and can be inlined. That loses
// packets along them, which only a small kernel can afford.
static Expr *unrolled(Rewriter *rewriter, Expr *e) {
    enum { MOST_TERMS = 4, MOST_POINTS = 1 << 14 };
    static const Op ops[REDUCE_COUNT] = {
        [REDUCE_SUM] = OP_ADD, [REDUCE_MAX] = OP_MAX, [REDUCE_MIN] = OP_MIN};
    Context *cx = rewriter->cx;
    const Kernel *kernel = rewriter->data;
    const Expr *reduce = e->op == OP_RESULT ? e->args[0] : NULL;
    if (!reduce || !ops[reduce->detail] || e->dtype == DT_BOOL ||
        __builtin_popcount(reduced_axes(reduce)) != 1)
        return e;
    int slot = first_axis(reduced_axes(reduce));
    const Expr *terms = kernel->extent[slot];
    if (!is_const(terms) || terms->lo < 1 || terms->lo > MOST_TERMS ||
        planned(cx, kernel_extent(cx, kernel, kernel_axes(kernel))) > MOST_POINTS)
        return e;
    Expr *total = NULL;
    for (int at = 0; at < terms->lo; at++) {
        Expr *term = substitute_axis(cx, reduce->args[0], slot, index_const(cx, at));
        total = total ? expr_binary(cx, ops[reduce->detail], total, term)
                      : expr_reduced(cx, reduce->detail, 0, term);
    }
    return total;
}

void simplify_sums(Context *cx, Kernel *kernel) {
    if (kernel->stores.count != 1 || !(kernel->stores.items[0].value->has & HAS_REDUCE))
        return;
    kernel_rewrite(kernel, &(Rewriter){.cx = cx, .after = loopless_sum, .data = kernel});
    kernel_rewrite(kernel, &(Rewriter){.cx = cx, .after = unrolled, .data = kernel});
    drop_unused_axes(cx, kernel);
}
