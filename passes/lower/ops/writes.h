// The writes of a scatter, and how those to one element are settled.
#pragma once

#include "passes/lower/tensor.h"

// The points that a scatter writes: at each point of `loop` where `mask` holds, `value` goes to
// `at`.
typedef struct {
    Loop loop;
    Expr *at[MAX_RANK], *value, *mask;
} Writes;

typedef struct {
    StoreMode mode;
    bool averages, skips_self;
} Combining;

void write_into(const Writes *writes, const Tensor *target, Expr *value, StoreMode mode);
// With STORE_SET, all the writes to one element must be of the same value.
Tensor *combine_writes(const Writes *writes, const Tensor *self, Combining how, const int *order);
// The sum of `self` and the writes, without atomics. NULL unless they fall into windows that are
// known from their positions, and few cover an element.
Tensor *add_overlaps(const Writes *writes, const Tensor *self, const int *order);
// For each element of `shape`, the greatest `rank` among the writes to it, or -1.
Tensor *elect_writers(const Writes *writes, const Tensor *shape, Expr *rank);
