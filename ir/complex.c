// Complex arithmetic, spelt out over float32. A complex64 is its bits, the real part in the low
// half.
#include "ir/complex.h"

static Expr *half_word(Context *cx, Expr *part) {
    return expr_cast(cx, DT_I64, expr_bitcast(cx, DT_U32, part));
}

Expr *complex_of(Context *cx, Expr *real, Expr *imaginary) {
    Expr *high = expr_binary(cx, OP_SHL, half_word(cx, imaginary), expr_int(cx, DT_I64, 32));
    return expr_bitcast(cx, DT_C64, expr_binary(cx, OP_OR, half_word(cx, real), high));
}

Expr *real_part(Context *cx, Expr *z) {
    return expr_cast(cx, DT_F32, z);
}

Expr *imaginary_part(Context *cx, Expr *z) {
    if (z->op == OP_CAST)
        return expr_real(cx, DT_F32, 0);
    Expr *high = expr_binary(cx, OP_SHR, expr_bitcast(cx, DT_I64, z), expr_int(cx, DT_I64, 32));
    return expr_bitcast(cx, DT_F32, expr_cast(cx, DT_U32, high));
}

#define ADD(a, b) expr_binary(cx, OP_ADD, a, b)
#define SUB(a, b) expr_binary(cx, OP_SUB, a, b)
#define MUL(a, b) expr_binary(cx, OP_MUL, a, b)
#define DIV(a, b) expr_binary(cx, OP_DIV, a, b)
#define OF(op, a) expr_unary(cx, op, a)

// Smith's method, which scales by the divisor's larger part so that no square overflows.
static Expr *quotient_of(Context *cx, Expr *a, Expr *b, Expr *c, Expr *d) {
    Expr *is_flat = expr_binary(cx, OP_LE, OF(OP_ABS, d), OF(OP_ABS, c));
    Expr *large = expr_select(cx, is_flat, c, d), *small = expr_select(cx, is_flat, d, c);
    Expr *zero = expr_real(cx, DT_F32, 0), *is_zero = expr_binary(cx, OP_EQ, large, zero);
    Expr *ratio = DIV(small, large), *scale = ADD(large, MUL(small, ratio));
    Expr *real = expr_select(cx, is_flat, ADD(a, MUL(b, ratio)), ADD(MUL(a, ratio), b));
    Expr *imaginary = expr_select(cx, is_flat, SUB(b, MUL(a, ratio)), SUB(MUL(b, ratio), a));
    scale = expr_select(cx, is_zero, zero, scale);
    return complex_of(cx, DIV(expr_select(cx, is_zero, a, real), scale),
                      DIV(expr_select(cx, is_zero, b, imaginary), scale));
}

static Expr *root_of(Context *cx, Expr *a, Expr *b) {
    Expr *half = expr_real(cx, DT_F32, 0.5), *zero = expr_real(cx, DT_F32, 0);
    Expr *large =
        OF(OP_SQRT, ADD(MUL(OF(OP_ABS, a), half), MUL(expr_binary(cx, OP_HYPOT, a, b), half)));
    Expr *small = expr_select(cx, expr_binary(cx, OP_EQ, large, zero), zero,
                              DIV(MUL(OF(OP_ABS, b), half), large));
    Expr *is_left = expr_binary(cx, OP_LT, a, zero);
    return complex_of(cx, expr_select(cx, is_left, small, large),
                      expr_binary(cx, OP_COPYSIGN, expr_select(cx, is_left, large, small), b));
}

Expr *apply_to_complex(Context *cx, Op op, Expr *x, Expr *y) {
    Expr *a = real_part(cx, x), *b = imaginary_part(cx, x);
    Expr *c = real_part(cx, y), *d = imaginary_part(cx, y);
    switch (op) {
    case OP_ADD: return complex_of(cx, ADD(a, c), ADD(b, d));
    case OP_SUB: return complex_of(cx, SUB(a, c), SUB(b, d));
    case OP_NEG: return complex_of(cx, OF(OP_NEG, a), OF(OP_NEG, b));
    case OP_MUL:
        return y == expr_int(cx, DT_C64, 1)
                   ? x
                   : complex_of(cx, SUB(MUL(a, c), MUL(b, d)), ADD(MUL(a, d), MUL(b, c)));
    case OP_DIV: return quotient_of(cx, a, b, c, d);
    case OP_EQ:
    case OP_NE:
        return expr_binary(cx, op == OP_EQ ? OP_AND : OP_OR, expr_binary(cx, op, a, c),
                           expr_binary(cx, op, b, d));
    case OP_ABS: return expr_cast(cx, DT_C64, expr_binary(cx, OP_HYPOT, a, b));
    case OP_SQRT: return root_of(cx, a, b);
    case OP_EXP:
        return complex_of(cx, MUL(OF(OP_EXP, a), OF(OP_COS, b)), MUL(OF(OP_EXP, a), OF(OP_SIN, b)));
    case OP_LOG:
        return complex_of(cx, OF(OP_LOG, expr_binary(cx, OP_HYPOT, a, b)),
                          expr_binary(cx, OP_ATAN2, b, a));
    default: return NULL;
    }
}
