// The interval of a node, from those of its operands.
#include "ir/interval.h"

#include "ir/scalar.h"

#include <math.h>

enum { DEEPEST_FLOAT = 8 };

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

// Whether `e` is monotonic in each operand, rounding included, while they stay within these ends.
static bool is_monotonic(const Expr *e, const Scalar a[2], const Scalar b[2]) {
    switch (e->op) {
    case OP_CAST:
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_MUL_ROUNDED:
    case OP_MAX:
    case OP_MIN:
    case OP_FLOOR: return true;
    default: break;
    }
    // The rest are for sizes, which are doubles. A float32 quotient may be made inexact.
    if (e->dtype != DT_F64)
        return false;
    switch (e->op) {
    case OP_NEG:
    case OP_CEIL:
    case OP_TRUNC:
    case OP_ROUND:
    case OP_SQRT:
    case OP_LOG2: return true;
    case OP_POW: return a[0].f > 0;
    case OP_DIV:
    case OP_FLOOR_DIV: return b[0].f > 0 || b[1].f < 0;
    default: return false;
    }
}

// The ends of a float that is made of integers and constants: a monotonic op has its extremes at
// the corners. False where they are not known.
static bool find_float_ends(const Expr *e, int depth, Scalar ends[2]) {
    if (is_const(e) || !is_float(e->dtype)) {
        ends[0] = is_const(e) ? e->value : (Scalar){.i = e->lo};
        ends[1] = is_const(e) ? e->value : (Scalar){.i = e->hi};
        return is_float(e->dtype) ? isfinite(e->value.f) : e->dtype != DT_C64 && e->dtype != DT_U64;
    }
    Scalar a[2], b[2] = {{0}};
    if ((e->op != OP_CAST && !is_table_op(e->op)) || !depth ||
        !find_float_ends(e->args[0], depth - 1, a) ||
        (e->count > 1 && !find_float_ends(e->args[1], depth - 1, b)) || !is_monotonic(e, a, b))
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
    // The host and the GPU may each round these the other way.
    for (int end = 0; end < 2 && (e->op == OP_POW || e->op == OP_LOG2); end++)
        ends[end].f += fabs(ends[end].f) * (end ? 0x1p-48 : -0x1p-48);
    return true;
}

static Interval truncated(const Expr *real) {
    Scalar ends[2];
    double most = real->dtype == DT_F64 ? 0x1p62 : INT32_MAX;
    return find_float_ends(real, DEEPEST_FLOAT, ends) && ends[0].f > -most && ends[1].f < most
               ? (Interval){(int64_t)ends[0].f, (int64_t)ends[1].f}
               : unbounded;
}

// A comparison of floats that are made of sizes has one outcome where their ends are apart.
static Interval compared(const Expr *e) {
    Scalar a[2], b[2];
    if (e->args[0]->dtype != DT_F64 || e->axes || !find_float_ends(e->args[0], DEEPEST_FLOAT, a) ||
        !find_float_ends(e->args[1], DEEPEST_FLOAT, b) || (a[1].f >= b[0].f && b[1].f >= a[0].f))
        return (Interval){0, 1};
    int64_t outcome = scalar_evaluate(e, (Scalar[]){a[0], b[0]}).i;
    return (Interval){outcome, outcome};
}

static Interval raised(Interval base, Interval exponent, Interval whole) {
    double most = pow((double)base.hi, (double)exponent.hi);
    return base.lo > 0 && exponent.lo >= 0 && most < fmin(0x1p52, (double)whole.hi)
               ? (Interval){llround(pow((double)base.lo, (double)exponent.lo)), llround(most)}
               : whole;
}

Interval derive_interval(const Context *cx, const Expr *e) {
    Interval whole = {dtype_info(e->dtype)->min, dtype_info(e->dtype)->max};
    Interval a = e->count > 0 ? interval_of(e->args[0]) : unbounded;
    Interval b = e->count > 1 ? interval_of(e->args[1]) : unbounded;
    Interval result = {e->value.i, e->value.i};
    if (e->dtype == DT_U64)
        return unbounded;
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
    case OP_EQ:
    case OP_NE:
    case OP_LT:
    case OP_LE: return compared(e);
    case OP_POW: return e->axes ? whole : raised(a, b, whole);
    case OP_RESULT: return e->dtype == DT_INDEX ? (Interval){0, INT64_MAX} : whole;
    case OP_CAST:
        a = e->dtype == DT_INDEX && is_float(e->args[0]->dtype) ? truncated(e->args[0]) : a;
        return is_bounded(a) && a.lo >= whole.lo && a.hi <= whole.hi ? a : whole;
    default: return whole;
    }
}
