// The interval of a node, from those of its operands.
#include "ir/interval.h"

#include "ir/scalar.h"

#include <math.h>

static const Interval unbounded = {INT64_MIN, INT64_MAX};

static bool is_bounded(Interval a) {
    return a.lo != INT64_MIN && a.hi != INT64_MAX;
}

static Interval interval_of(const Expr *e) {
    return (Interval){e->lo, e->hi};
}

Interval interval_add(Interval a, Interval b) {
    Interval sum;
    if (a.lo == INT64_MIN || b.lo == INT64_MIN || __builtin_add_overflow(a.lo, b.lo, &sum.lo))
        sum.lo = INT64_MIN;
    if (a.hi == INT64_MAX || b.hi == INT64_MAX || __builtin_add_overflow(a.hi, b.hi, &sum.hi))
        sum.hi = INT64_MAX;
    return sum;
}

static int64_t saturating_mul(int64_t a, int64_t b) {
    int64_t product;
    bool infinite = a == INT64_MIN || a == INT64_MAX || b == INT64_MIN || b == INT64_MAX;
    if (!__builtin_mul_overflow(a, b, &product) && (!infinite || product == 0))
        return product;
    return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}

Interval interval_mul(Interval a, Interval b) {
    int64_t p = saturating_mul(a.lo, b.lo), q = saturating_mul(a.lo, b.hi);
    int64_t r = saturating_mul(a.hi, b.lo), s = saturating_mul(a.hi, b.hi);
    return (Interval){MIN(MIN(p, q), MIN(r, s)), MAX(MAX(p, q), MAX(r, s))};
}

Interval interval_quotient(Interval a, Interval divisor) {
    int64_t least = MAX(divisor.lo, 1), most = MAX(divisor.hi, 1);
    return (Interval){a.lo == INT64_MIN ? a.lo : floor_quotient(a.lo, a.lo < 0 ? least : most),
                      a.hi == INT64_MAX ? a.hi : floor_quotient(a.hi, a.hi < 0 ? most : least)};
}

static Interval below(const Expr *extent) {
    return (Interval){0, extent->hi == INT64_MAX ? INT64_MAX : MAX(extent->hi, 1) - 1};
}

// The ends of a float that is made of integers and constants. Each op here is monotonic in each
// operand, rounding included, so its extremes are at the corners. False where they are not known.
static bool find_float_ends(const Expr *e, int depth, Scalar ends[2]) {
    if (is_const(e) || !is_float(e->dtype)) {
        ends[0] = is_const(e) ? e->value : (Scalar){.i = e->lo};
        ends[1] = is_const(e) ? e->value : (Scalar){.i = e->hi};
        return is_float(e->dtype) ? isfinite(e->value.f) : e->dtype != DT_C64;
    }
    bool is_monotonic = e->op == OP_CAST || e->op == OP_ADD || e->op == OP_SUB || e->op == OP_MUL ||
                        e->op == OP_MUL_ROUNDED || e->op == OP_MAX || e->op == OP_MIN ||
                        e->op == OP_FLOOR;
    Scalar a[2], b[2] = {{0}};
    if (!is_monotonic || !depth || !find_float_ends(e->args[0], depth - 1, a) ||
        (e->count > 1 && !find_float_ends(e->args[1], depth - 1, b)))
        return false;
    ends[0].f = INFINITY;
    ends[1].f = -INFINITY;
    for (int corner = 0; corner < 4; corner++) {
        double value = scalar_evaluate(e, (Scalar[]){a[corner % 2], b[corner / 2]}).f;
        if (!isfinite(value))
            return false;
        ends[0].f = fmin(ends[0].f, value);
        ends[1].f = fmax(ends[1].f, value);
    }
    return true;
}

static Interval truncated(const Expr *real) {
    enum { DEEPEST = 8 };
    Scalar ends[2];
    return find_float_ends(real, DEEPEST, ends) && ends[0].f > -INT32_MAX && ends[1].f < INT32_MAX
               ? (Interval){(int64_t)ends[0].f, (int64_t)ends[1].f}
               : unbounded;
}

Interval derive_interval(const Context *cx, const Expr *e) {
    Interval whole = {dtype_info(e->dtype)->min, dtype_info(e->dtype)->max};
    Interval a = e->count > 0 ? interval_of(e->args[0]) : unbounded;
    Interval b = e->count > 1 ? interval_of(e->args[1]) : unbounded;
    Interval result = {e->value.i, e->value.i};
    switch (e->op) {
    case OP_CONST: return result;
    case OP_SYMBOL:
        return (Interval){cx->symbols.items[e->detail].lo, cx->symbols.items[e->detail].hi};
    case OP_AXIS: return below(e->args[0]);
    case OP_MODULO:
    case OP_WITHIN: return below(e->args[1]);
    // Knowing where a bad index lies would settle the tests of it, and take its report with them.
    case OP_CHECKED: return a.hi < b.lo || a.lo >= e->args[2]->hi ? unbounded : a;
    case OP_QUOTIENT: return interval_quotient(a, b);
    case OP_SUM:
        for (int i = 0; i < e->count; i++)
            result = interval_add(result, interval_mul((Interval){e->coefs[i], e->coefs[i]},
                                                       interval_of(e->args[i])));
        return result;
    case OP_PRODUCT:
        for (int i = 1; i < e->count; i++)
            a = interval_mul(a, interval_of(e->args[i]));
        return a;
    case OP_MAX: return (Interval){MAX(a.lo, b.lo), MAX(a.hi, b.hi)};
    case OP_MIN: return (Interval){MIN(a.lo, b.lo), MIN(a.hi, b.hi)};
    case OP_SELECT: return (Interval){MIN(b.lo, e->args[2]->lo), MAX(b.hi, e->args[2]->hi)};
    case OP_RESULT: return e->dtype == DT_INDEX ? (Interval){0, INT64_MAX} : whole;
    case OP_CAST:
        a = e->dtype == DT_INDEX && is_float(e->args[0]->dtype) ? truncated(e->args[0]) : a;
        return is_bounded(a) && a.lo >= whole.lo && a.hi <= whole.hi ? a : whole;
    default: return whole;
    }
}
