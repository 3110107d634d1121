// Sizes and indices: polynomials in a normal form, with one meaning of division (floor).
#pragma once

#include "ir/expr.h"

Expr *index_const(Context *cx, int64_t value);
Expr *index_symbol(Context *cx, int number);
// Zero where `extent` is the constant 1.
Expr *index_axis(Context *cx, int slot, Expr *extent);

Expr *index_add(Context *cx, Expr *a, Expr *b);
Expr *index_sub(Context *cx, Expr *a, Expr *b);
Expr *index_mul(Context *cx, Expr *a, Expr *b);
Expr *index_offset(Context *cx, Expr *a, int64_t by);
Expr *index_scale(Context *cx, Expr *a, int64_t by);
// constant + the sum of coefs[i] * terms[i]
Expr *index_sum(Context *cx, int64_t constant, const int64_t *coefs, Expr *const *terms, int count);
Expr *index_product(Context *cx, Expr *const *factors, int count);

// Divisors are positive.
Expr *index_div(Context *cx, Expr *a, Expr *divisor);
Expr *index_mod(Context *cx, Expr *a, Expr *divisor);
Expr *index_ceil_div(Context *cx, Expr *a, Expr *divisor);
// a / divisor where that is a polynomial too, else NULL.
Expr *index_exact_div(Context *cx, Expr *a, Expr *divisor);

Expr *index_min(Context *cx, Expr *a, Expr *b);
Expr *index_max(Context *cx, Expr *a, Expr *b);
Expr *index_less(Context *cx, Expr *a, Expr *b);
Expr *index_equal(Context *cx, Expr *a, Expr *b);
// 0 <= a < extent
Expr *index_in_range(Context *cx, Expr *a, Expr *extent);
Expr *index_within(Context *cx, Expr *a, Expr *extent);
Expr *index_checked(Context *cx, Expr *a, Expr *least, Expr *limit, int node);

bool provably_nonnegative(Context *cx, Expr *a);
// The factor of the axis in `slot`, or NULL where it also lies inside a division or a load.
Expr *index_stride(Context *cx, Expr *a, int slot);
// The largest power of two up to `limit` that provably divides `a`.
int index_alignment(Context *cx, Expr *a, int limit);

// Decisions about sizes. Each uses the symbols' example values, and records as a guard whatever it
// assumed and could not prove.
int64_t example_of(Context *cx, Expr *size);
bool decide(Context *cx, Expr *condition);
bool decide_equal(Context *cx, Expr *a, Expr *b);
bool decide_less(Context *cx, Expr *a, Expr *b);
// The example value, which the variant is then specific to.
int64_t decide_value(Context *cx, Expr *size);
// A program's signature serves every size and keeps no guards, so it must not depend on a decision.
static inline bool is_signature(const Context *cx) {
    return !cx->planned;
}
// For estimates of cost: the same whichever sizes a variant was first compiled for, and at least 1.
double planned(Context *cx, Expr *size);
// For choices that are right either way, such as an order of strides: no guard, and no symbol is 1.
int64_t typical_of(Context *cx, Expr *size);

// The value of an expression of symbols and constants. It needs no context, so any thread may ask.
Scalar size_evaluate(const Expr *e, const int64_t *symbols);
