// Last rewrites of single nodes: FMAs, divisions, dropout's comparison and mask, and zero padding.
#include "ir/index.h"
#include "ir/scalar.h"
#include "ir/walk.h"
#include "passes/passes.h"
#include "passes/schedule/scheduler.h"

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
    Expr *shifted = expr_binary(cx, OP_ADD, word, expr_int(cx, DT_I32, low + INT32_MIN)),
         *limit = expr_int(cx, DT_I32, 2 * low + INT32_MIN);
    return is_int(at_zero, 1) ? expr_binary(cx, OP_LT, shifted, limit)
                              : expr_binary(cx, OP_LE, limit, shifted);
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

static bool is_product(const Expr *e) {
    return e->op == OP_MUL || e->op == OP_MUL_ROUNDED;
}

static bool is_flag(const Expr *e) {
    return e->op == OP_CAST && e->args[0]->dtype == DT_BOOL;
}

// Which factor of `e` is a boolean made a float, or -1.
static int flag_factor(const Expr *e) {
    return !is_product(e) ? -1 : is_flag(e->args[0]) ? 0 : is_flag(e->args[1]) ? 1 : -1;
}

// A narrow value times 0 or 1 needs no rounding.
static Expr *drop_rounding(Expr *widened) {
    Expr *rounded = widened->args[0];
    Expr *product = rounded->op == OP_CAST && is_narrow(rounded->dtype) ? rounded->args[0] : NULL;
    int flag = product && product->dtype == DT_F32 ? flag_factor(product) : -1;
    const Expr *other = flag < 0 ? NULL : product->args[!flag];
    return other && other->op == OP_CAST && other->args[0]->dtype == rounded->dtype &&
                   dtype_size(rounded->dtype) == 2
               ? product
               : widened;
}

// (flag * x) * c is x * (flag ? c : 0 * c) to the bit, NaN and the sign of zero included.
static Expr *scale_flag(Context *cx, Expr *e) {
    Expr *inner = e->args[0], *c = e->args[1];
    int flag = flag_factor(inner);
    if (!is_const(c) || (flag < 0 && !is_flag(inner)))
        return e;
    Expr *factor = expr_select(cx, (flag < 0 ? inner : inner->args[flag])->args[0], c,
                               expr_binary(cx, OP_MUL, expr_real(cx, DT_F32, 0), c));
    return flag < 0 ? factor : expr_binary(cx, e->op, inner->args[!flag], factor);
}

// The exponential of 1 + exp(x), or NULL.
static Expr *exponential_above_one(const Expr *e) {
    Expr *other = e->op == OP_ADD ? e->args[is_real(e->args[0], 1)] : NULL;
    return other && other->op == OP_EXP && is_real(e->args[other == e->args[0]], 1) ? other : NULL;
}

// What is known of a divisor spares the tests that keep its reciprocal a normal number.
static Expr *multiply_by_reciprocal(Context *cx, Expr *e) {
    Expr *a = e->args[0], *b = e->args[1], *exponential = exponential_above_one(b);
    if (is_const(b) && isnormal((float)(1 / b->value.f)))
        return expr_binary(cx, OP_MUL_ROUNDED, a, expr_real(cx, DT_F32, 1 / b->value.f));
    if (exponential) {
        Expr *quarter = expr_real(cx, DT_F32, 0.25);
        a = expr_binary(cx, OP_MUL_ROUNDED, a, quarter);
        b = expr_fma(cx, exponential, quarter, quarter);
    }
    return exponential || is_softmax_sum(cx, b)
               ? expr_binary(cx, OP_MUL_ROUNDED, a, expr_unary(cx, OP_RECIPROCAL, b))
               : e;
}

// As divide_by_count asks.
static bool is_count(const Expr *e) {
    enum { MOST_DIGITS = 20 };
    int exponent = 0;
    double digits = is_const(e) ? ldexp(frexp(e->value.f, &exponent), MOST_DIGITS) : 0;
    return digits > 0 && digits == floor(digits) && exponent >= 0 && exponent < 64 &&
           digits != 1 << (MOST_DIGITS - 1);
}

static Expr *contract_node(Rewriter *rewriter, Expr *e) {
    Context *cx = rewriter->cx;
    if ((e->op == OP_LT || e->op == OP_LE) && !*(const bool *)rewriter->data)
        return compare_word(cx, e);
    if (e->op == OP_SELECT && e->dtype != DT_INDEX)
        return drop_zero_padding(cx, e);
    if (e->op == OP_CAST && e->dtype == DT_F32)
        return drop_rounding(e);
    if (e->dtype != DT_F32 || e->count != 2)
        return e;
    Expr *a = e->args[0], *b = e->args[1];
    if (is_product(e))
        return scale_flag(cx, e);
    if (e->op == OP_DIV_FAST)
        return multiply_by_reciprocal(cx, e);
    if (e->op == OP_DIV && a->has & HAS_REDUCE && is_count(b))
        return expr_binary(cx, OP_DIV_COUNT, a, b);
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
