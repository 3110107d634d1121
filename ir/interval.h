// Intervals of integers. The ends of int64 mean "unbounded".
#pragma once

#include "ir/expr.h"

typedef struct {
    int64_t lo, hi;
} Interval;

Interval interval_add(Interval a, Interval b);
Interval interval_mul(Interval a, Interval b);
// Floor division by a positive divisor.
Interval interval_quotient(Interval a, Interval divisor);
// Of an integer node, from the `lo` and `hi` of its operands.
Interval derive_interval(const Context *cx, const Expr *e);
