// Last rewrites of single nodes: FMAs, reciprocals, dropout's comparison and zero padding.
#include "ir/index.h"
#include "ir/scalar.h"
#include "ir/walk.h"
#include "passes/passes.h"

#include <math.h>

// The uniform draw that `e` is, perhaps rounded; or NULL.
static Expr *draw_under(Expr *e) {
    while (e->op == OP_CAST && is_float(e->dtype) && is_float(e->args[0]->dtype))
        e = e->args[0];
    return e->op == OP_RANDOM && e->detail == RANDOM_UNIFORM ? e : NULL;
}

// A uniform draw grows with the magnitude of its word, so comparing it with a constant, as dropout
// does, is comparing that word with the first magnitude at which the outcome changes.
static Expr *compare_word(Context *cx, Expr *test) {
    Expr *draw = draw_under(test->args[is_const(test->args[0])]);
    if (!draw || !(is_const(test->args[0]) || is_const(test->args[1])))
        return test;
    Expr *at_zero = expr_replace(cx, test, draw, expr_real(cx, DT_F32, 0));
    int64_t low = 1, high = (int64_t)INT32_MAX + 1;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (expr_replace(cx, test, draw,
                         expr_real(cx, DT_F32, uniform_of_word((uint32_t)middle))) == at_zero)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > INT32_MAX)
        return at_zero;
    // The words of a smaller magnitude are [-low, low), which this shifts to start at the least
    // int.
    Expr *word = expr_cast(
        cx, DT_I32,
        expr_random(cx, RANDOM_BITS, draw->args[0], draw->args[1], expr_int(cx, DT_I64, 0)));
    Expr *is_small =
        expr_binary(cx, OP_LT, expr_binary(cx, OP_ADD, word, expr_int(cx, DT_I32, low + INT32_MIN)),
                    expr_int(cx, DT_I32, 2 * low + INT32_MIN));
    return is_int(at_zero, 1) ? is_small : expr_unary(cx, OP_NOT, is_small);
}

static bool has_conjunct(const Expr *whole, const Expr *part) {
    return whole == part || (whole->op == OP_AND && (has_conjunct(whole->args[0], part) ||
                                                     has_conjunct(whole->args[1], part)));
}

static bool implies(const Expr *a, const Expr *b) {
    return b->op == OP_AND ? implies(a, b->args[0]) && implies(a, b->args[1]) : has_conjunct(a, b);
}

// A load that is skipped yields zero, so padding it with zeros takes no selection.
static Expr *drop_zero_padding(Context *cx, Expr *select) {
    enum { DEEPEST = 32 };
    Expr *load = select->args[1], *other = select->args[2];
    bool is_so = load->op == OP_LOAD && is_const(other) && other->value.i == 0 &&
                 select->args[0]->depth < DEEPEST &&
                 implies(predicate_of_offset(cx, load->args[0]), select->args[0]);
    return is_so && implies(select->args[0], predicate_of_offset(cx, load->args[0])) ? load
                                                                                     : select;
}

static Expr *contract_node(Rewriter *rewriter, Expr *e) {
    Context *cx = rewriter->cx;
    if ((e->op == OP_LT || e->op == OP_LE) && !*(const bool *)rewriter->data)
        return compare_word(cx, e);
    if (e->op == OP_SELECT && e->dtype != DT_INDEX)
        return drop_zero_padding(cx, e);
    if (e->dtype != DT_F32 || e->count != 2)
        return e;
    Expr *a = e->args[0], *b = e->args[1];
    if (e->op == OP_DIV_FAST && is_const(b) && isnormal((float)(1 / b->value.f)))
        return expr_binary(cx, OP_MUL_ROUNDED, a, expr_real(cx, DT_F32, 1 / b->value.f));
    if (e->op != OP_ADD && e->op != OP_SUB)
        return e;
    if (a->op == OP_MUL)
        return expr_fma(cx, a->args[0], a->args[1],
                        e->op == OP_SUB ? expr_unary(cx, OP_NEG, b) : b);
    if (b->op == OP_MUL)
        return expr_fma(cx, e->op == OP_SUB ? expr_unary(cx, OP_NEG, b->args[0]) : b->args[0],
                        b->args[1], a);
    return e;
}

void peephole(Context *cx, Plan *plan) {
    EACH (kernel, plan->kernels) {
        // An argmax_exp holds its draws between its tests, and the words would be drawn again.
        bool holds_draws =
            ANY(reduce, kernel_reductions(cx, *kernel), (*reduce)->detail == REDUCE_ARGMAX_EXP);
        kernel_rewrite(*kernel,
                       &(Rewriter){.cx = cx, .after = contract_node, .data = &holds_draws});
    }
}
