// What each scalar op means, on the host. Constant folding and the evaluator share it.
#pragma once

#include "ir/expr.h"

// Applies a table op to operands of type `dtype`.
Scalar scalar_apply(Op op, DType dtype, const Scalar *args);
// The value of `e` from those of its operands: any op but a leaf, a load, a seed or a reduction.
// OP_WITHIN clamps, and OP_CHECKED passes its operand on.
Scalar scalar_evaluate(const Expr *e, const Scalar *args);

// The value in [0, 1) that a random word stands for.
float uniform_of_word(uint32_t word);
uint64_t splitmix64(uint64_t seed, uint64_t number);

static inline int64_t gcd(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = b == -1 ? 0 : a % b;
        a = b;
        b = rest;
    }
    return a == INT64_MIN ? 1 : a < 0 ? -a : a;
}

static inline int64_t floor_quotient(int64_t a, int64_t positive) {
    return a / positive - (a % positive < 0);
}

static inline int64_t ceil_quotient(int64_t a, int64_t positive) {
    return a / positive + (a % positive > 0);
}

// The least power of two that is at least `n`.
static inline int64_t ceil_power_of_two(int64_t n) {
    return n <= 1 ? 1 : (int64_t)1 << MIN(62, 64 - __builtin_clzll((uint64_t)n - 1));
}
