// Rewrites of reductions. Each is an identity on expressions, and knows no graph's names or sizes.
#include "passes/schedule/scheduler.h"

static bool is_product(const Expr *e) {
    return e->op == OP_MUL || e->op == OP_MUL_ROUNDED;
}

static bool is_quotient(const Expr *e) {
    return e->op == OP_DIV || e->op == OP_DIV_FAST;
}

static bool is_sign_of(const Expr *sign, const Expr *t) {
    const Expr *test = sign->op == OP_SELECT ? sign->args[0] : NULL;
    return test && test->op == OP_LE && is_real(test->args[0], 0) && test->args[1] == t &&
           is_real(sign->args[1], 1) && is_real(sign->args[2], -1);
}

static bool is_never_negative(const Expr *e) {
    if (is_product(e))
        return e->args[0] == e->args[1] || is_sign_of(e->args[0], e->args[1]) ||
               is_sign_of(e->args[1], e->args[0]);
    if (e->op == OP_MAX)
        return is_never_negative(e->args[0]) || is_never_negative(e->args[1]);
    return is_const(e) ? e->value.f >= 0 : e->op == OP_ABS;
}

// The reduction of this kind and these axes whose result `e` is, or NULL.
static Expr *result_of(Expr *e, ReduceKind kind, AxisSet axes) {
    Expr *reduce = e->op == OP_RESULT ? e->args[0] : NULL;
    return reduce && reduce->detail == (int)kind && reduced_axes(reduce) == axes ? reduce : NULL;
}

typedef struct {
    Expr *x, *top, *divisor;
} Exponential;

// exp((x - max(x)) / divisor)
static bool match_exponential(Context *cx, Expr *e, AxisSet axes, Exponential *found) {
    if (e->op != OP_EXP || e->dtype != DT_F32)
        return false;
    Expr *z = e->args[0];
    found->divisor = expr_real(cx, DT_F32, 1);
    if (is_quotient(z) || (is_product(z) && is_const(z->args[1]))) {
        found->divisor =
            is_quotient(z) ? z->args[1] : expr_real(cx, DT_F32, 1 / z->args[1]->value.f);
        z = z->args[0];
    }
    Expr *maximum = z->op == OP_SUB ? result_of(z->args[1], REDUCE_MAX, axes) : NULL;
    if (!maximum || maximum->args[0] != z->args[0] || found->divisor->axes & axes ||
        !is_never_negative(found->divisor))
        return false;
    found->x = z->args[0];
    found->top = z->args[1];
    return true;
}

bool is_softmax_sum(Context *cx, const Expr *e) {
    Expr *sum = e->op == OP_RESULT && e->detail == 0 ? e->args[0] : NULL;
    Exponential term;
    return sum && (sum->detail == REDUCE_SUM_EXP ||
                   (sum->detail == REDUCE_SUM &&
                    match_exponential(cx, sum->args[0], reduced_axes(sum), &term)));
}

// A lower bound of a value that is never NaN, as a cheap expression and as a constant.
typedef struct {
    Expr *cheap;
    double least;
} Bound;

#define LARGEST_UNIFORM (1 - 0x1p-24)

// Bounds `e`, or its negation.
static Bound bound_below(Context *cx, Expr *e, bool negated) {
    if (is_const(e))
        return (Bound){negated ? expr_unary(cx, OP_NEG, e) : e, negated ? -e->value.f : e->value.f};
    if (e->op == OP_NEG)
        return bound_below(cx, e->args[0], !negated);
    // -log(u) >= 1 - u
    if (negated && e->op == OP_LOG && e->args[0]->op == OP_RANDOM &&
        e->args[0]->detail == RANDOM_UNIFORM)
        return (Bound){expr_binary(cx, OP_SUB, expr_real(cx, DT_F32, 1), e->args[0]),
                       1 - LARGEST_UNIFORM};
    if ((is_product(e) || is_quotient(e)) && is_const(e->args[1])) {
        double factor = is_product(e) ? e->args[1]->value.f : 1 / e->args[1]->value.f;
        Bound part = bound_below(cx, e->args[0], negated != (factor < 0));
        return part.cheap && isnormal((float)factor)
                   ? (Bound){expr_binary(cx, OP_MUL, part.cheap,
                                         expr_real(cx, DT_F32, fabs(factor))),
                             part.least * fabs(factor)}
                   : (Bound){0};
    }
    if (e->op != OP_SELECT)
        return (Bound){0};
    Bound then = bound_below(cx, e->args[1], negated),
          otherwise = bound_below(cx, e->args[2], negated);
    if (!then.cheap || !otherwise.cheap)
        return (Bound){0};
    return (Bound){expr_select(cx, e->args[0], then.cheap, otherwise.cheap),
                   fmin(then.least, otherwise.least)};
}

static void collect_factors(Context *cx, Expr *e, bool below, ExprList sides[2]) {
    enum { MOST = 4 };
    if ((is_product(e) || is_quotient(e)) && !is_const(e->args[1]) &&
        sides[0].count + sides[1].count < MOST) {
        collect_factors(cx, e->args[0], below, sides);
        collect_factors(cx, e->args[1], below != is_quotient(e), sides);
    } else if (!is_real(e, 1)) {
        PUSH(cx, sides[below], e);
    }
}

// The softmax's sum is positive and constant along the row, so it moves no argmax; where it is NaN
// the whole row is, and the race says so too.
static Expr *argmax_exp_for(Rewriter *rewriter, Expr *e) {
    Context *cx = rewriter->cx;
    Expr *argmax = e->op == OP_RESULT && e->detail == 1 && e->args[0]->detail == REDUCE_ARGMAX
                       ? e->args[0]
                       : NULL;
    if (!argmax)
        return e;
    AxisSet axes = reduced_axes(argmax);
    ExprList sides[2] = {{0}};
    Exponential weight;
    collect_factors(cx, argmax->args[0], false, sides);
    if (sides[0].count != 1 || sides[1].count != 2 ||
        !match_exponential(cx, sides[0].items[0], axes, &weight))
        return e;
    bool cost_first = sides[1].items[0]->axes & axes;
    Expr *sum = result_of(sides[1].items[cost_first], REDUCE_SUM, axes),
         *cost = sides[1].items[!cost_first];
    Bound bound = bound_below(cx, cost, false);
    if (!sum || sum->args[0] != sides[0].items[0] || !bound.cheap || !(bound.least > 0x1p-60))
        return e;
    Expr *operands[ARGMAX_EXP_OPERANDS] = {
        [ARGMAX_EXP_X] = weight.x,        [ARGMAX_EXP_DIVISOR] = weight.divisor,
        [ARGMAX_EXP_COST] = cost,         [ARGMAX_EXP_POSITION] = argmax->args[1],
        [ARGMAX_EXP_BOUND] = bound.cheap, [ARGMAX_EXP_LEAST] = expr_real(cx, DT_F32, bound.least)};
    *(bool *)rewriter->data = true;
    return expr_result(cx, expr_reduce(cx, REDUCE_ARGMAX_EXP, axes, operands, ARGMAX_EXP_OPERANDS),
                       1);
}

bool rewrite_argmax_exp(Context *cx, Kernel *kernel) {
    bool found = false;
    kernel_rewrite(kernel, &(Rewriter){.cx = cx, .after = argmax_exp_for, .data = &found});
    return found;
}

bool rewrite_exponential_sums(Context *cx, Kernel *kernel) {
    EACH (it, kernel_reductions(cx, kernel)) {
        Expr *sum = *it;
        Exponential term;
        if (sum->detail != REDUCE_SUM ||
            !match_exponential(cx, sum->args[0], reduced_axes(sum), &term) ||
            term.divisor->traversal > term.x->traversal)
            continue;
        Expr *online =
            expr_reduce(cx, REDUCE_SUM_EXP, reduced_axes(sum), (Expr *[]){term.x, term.divisor}, 2);
        Rewriter rewriter = {.cx = cx};
        map_put(cx, &rewriter.done, expr_result(cx, sum, 0), expr_result(cx, online, 0));
        map_put(cx, &rewriter.done, term.top, expr_result(cx, online, 1));
        kernel_rewrite(kernel, &rewriter);
        rewrite_exponential_sums(cx, kernel);
        return true;
    }
    return false;
}

typedef struct {
    const Kernel *kernel;
    bool found;
} Expansion;

// The terms shrink by a power of two, which is exact and rides in the FMA that adds them.
static Expr *mean_without_overflow(Context *cx, AxisSet axes, Expr *x, Expr *count) {
    enum { MOST_HALVINGS = 16 }; // no longer row stays in registers
    Expr *scale =
        expr_real(cx, x->dtype, ldexp(1, -(int)fmin(ceil(log2((double)count->hi)), MOST_HALVINGS)));
    return expr_binary(cx, OP_DIV,
                       expr_reduced(cx, REDUCE_SUM, axes, expr_binary(cx, OP_MUL, x, scale)),
                       expr_binary(cx, OP_MUL, expr_cast(cx, x->dtype, count), scale));
}

static Expr *sum_of_squares(Context *cx, AxisSet axes, Expr *x) {
    return expr_reduced(cx, REDUCE_SUM, axes, expr_binary(cx, OP_MUL, x, x));
}

static Expr *expand_moments(Rewriter *rewriter, Expr *e) {
    Context *cx = rewriter->cx;
    Expansion *expansion = rewriter->data;
    if (e->op != OP_RESULT || e->args[0]->detail != REDUCE_MOMENTS)
        return e;
    expansion->found = true;
    AxisSet axes = reduced_axes(e->args[0]);
    Expr *x = e->args[0]->args[0], *count = kernel_extent(cx, expansion->kernel, axes);
    DType dtype = x->dtype;
    Expr *mean = mean_without_overflow(cx, axes, x, count);
    if (x->op == OP_CAST && is_narrow(x->args[0]->dtype))
        return e->detail == 0 ? mean : sum_of_squares(cx, axes, expr_binary(cx, OP_SUB, x, mean));
    // Values that fill the sum's precision round it, and the deviations add up to that error. Under
    // a huge mean even the error's square would overflow, so there they are taken in larger units.
    int range = 1 << (dtype_info(dtype)->exponent_bits - 1);
    Expr *one = expr_int(cx, dtype, 1);
    Expr *is_huge = expr_binary(cx, OP_LT, expr_real(cx, dtype, ldexp(1, range / 3)),
                                expr_unary(cx, OP_ABS, mean));
    Expr *unit = expr_select(cx, is_huge, expr_real(cx, dtype, ldexp(1, range / 2)), one);
    Expr *scale = expr_select(cx, is_huge, expr_real(cx, dtype, ldexp(1, -range / 2)), one);
    Expr *deviation =
        expr_fma(cx, x, scale, expr_unary(cx, OP_NEG, expr_binary(cx, OP_MUL, mean, scale)));
    Expr *drift = mean_without_overflow(cx, axes, deviation, count);
    if (e->detail == 0)
        return expr_fma(cx, drift, unit, mean);
    Expr *excess = expr_binary(cx, OP_MUL, drift, expr_cast(cx, dtype, count));
    Expr *squares =
        expr_fma(cx, expr_unary(cx, OP_NEG, excess), drift, sum_of_squares(cx, axes, deviation));
    squares = expr_binary(cx, OP_MAX, squares, expr_int(cx, dtype, 0));
    return expr_binary(cx, OP_MUL_ROUNDED, expr_binary(cx, OP_MUL, squares, unit), unit);
}

bool rewrite_moments(Context *cx, Kernel *kernel) {
    Expansion expansion = {kernel, false};
    kernel_rewrite(kernel, &(Rewriter){.cx = cx, .after = expand_moments, .data = &expansion});
    return expansion.found;
}
