// Sizes that are rounded from doubles. Where the doubles provably lose nothing, the size is a
// quotient of indices, which simplifies as any other. Otherwise kernels repeat Python's arithmetic.
#include "passes/lower/call.h"

#include <math.h>

// The denominator is positive. Without a numerator, the value is not known to be a fraction.
typedef struct {
    Expr *numerator, *denominator;
} Fraction;

// Bounds what is multiplied, so that no product overflows.
static double reach(const Expr *e) {
    return fmax(fabs((double)e->lo), fabs((double)e->hi));
}

static Expr *exact_product(Context *cx, Expr *a, Expr *b) {
    return a && b && reach(a) * reach(b) < 0x1p51 ? index_mul(cx, a, b) : NULL;
}

static Fraction fraction(Expr *numerator, Expr *denominator) {
    return numerator && denominator && reach(numerator) < 0x1p52 && denominator->lo > 0
               ? (Fraction){numerator, denominator}
               : (Fraction){0};
}

static Fraction fraction_of(Context *cx, Expr *real);

// A double holds a fraction exactly where its denominator is a power of two.
static Fraction exact_fraction_of(Context *cx, Expr *real) {
    Fraction f = fraction_of(cx, real);
    bool is_exact = f.numerator && is_const(f.denominator) &&
                    __builtin_popcountll((uint64_t)f.denominator->value.i) == 1;
    return is_exact ? f : (Fraction){0};
}

// The fraction that `real` is the nearest double to. Its numerator is below 2^52, so rounding it to
// a double never reaches or crosses an integer.
static Fraction fraction_of(Context *cx, Expr *real) {
    enum { LARGEST_DENOMINATOR = 1 << 16 };
    if (real->op == OP_CAST && !is_float(real->args[0]->dtype))
        return fraction(expr_cast(cx, DT_INDEX, real->args[0]), index_const(cx, 1));
    for (int scale = 1; is_const(real) && scale <= LARGEST_DENOMINATOR; scale *= 2) {
        double scaled = real->value.f * scale;
        if (fabs(scaled) < 0x1p52 && scaled == floor(scaled))
            return fraction(index_const(cx, (int64_t)scaled), index_const(cx, scale));
    }
    if (real->count != 2)
        return (Fraction){0};
    Fraction a = exact_fraction_of(cx, real->args[0]), b = exact_fraction_of(cx, real->args[1]);
    Expr *left = exact_product(cx, a.numerator, b.denominator);
    Expr *right = exact_product(cx, b.numerator, a.denominator);
    Expr *common = exact_product(cx, a.denominator, b.denominator);
    if (!left || !right)
        return (Fraction){0};
    switch (real->op) {
    case OP_ADD:
    case OP_SUB: return fraction(expr_binary(cx, real->op, left, right), common);
    case OP_MUL_ROUNDED: return fraction(exact_product(cx, a.numerator, b.numerator), common);
    case OP_DIV: return fraction(left, right);
    case OP_FLOOR_DIV:
        return fraction(right->lo > 0 ? index_div(cx, left, right) : NULL, index_const(cx, 1));
    default: return (Fraction){0};
    }
}

// Whether a GPU's last digits of `real` may differ from the host's.
static bool is_transcendental(const Expr *real) {
    if (!is_float(real->dtype))
        return false;
    for (int i = 0; i < real->count; i++)
        if (is_transcendental(real->args[i]))
            return true;
    return real->op == OP_POW || real->op > OP_SQRT;
}

static Expr *rounded(Context *cx, Op op, Expr *real) {
    return expr_cast(cx, DT_INDEX, op == OP_TRUNC ? real : expr_unary(cx, op, real));
}

Expr *round_to_size(Context *cx, Op op, Expr *real) {
    Fraction f = is_const(real) ? (Fraction){0} : fraction_of(cx, real);
    if (f.numerator && op != OP_ROUND) {
        bool is_up =
            op == OP_CEIL || (op == OP_TRUNC && decide_less(cx, f.numerator, index_const(cx, 0)));
        return (is_up ? index_ceil_div : index_div)(cx, f.numerator, f.denominator);
    }
    Expr *size = rounded(cx, op, real);
    if (is_const(size) || is_signature(cx) || !is_transcendental(real))
        return size;
    // log2(8) may be just under 3 on a GPU. A nudge towards the host's side leaves no doubt.
    for (int trial = 0; trial < 2; trial++) {
        Expr *factor = expr_real(cx, DT_F64, trial == (op == OP_CEIL) ? 1 + 0x1p-42 : 1 - 0x1p-42);
        Expr *nudged = rounded(cx, op, expr_binary(cx, OP_MUL_ROUNDED, real, factor));
        if (decide_equal(cx, nudged, size))
            return nudged;
    }
    return index_const(cx, decide_value(cx, size));
}
