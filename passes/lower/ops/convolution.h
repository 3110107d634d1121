// A convolution's operands and settings, checked against each other.
#pragma once

#include "passes/lower/library.h"

enum { SPATIAL = 2 }; // the first such dimension

typedef struct {
    Lowering *lowering;
    Tensor *input, *weight;
    bool is_transposed;
    int rank;
    Expr *settings[CONVOLUTION_ATTRIBUTES];
    Expr *size[MAX_RANK]; // of the result
    const int *order;
} Convolution;

// passes/lower/ops/taps.c
// The result without its bias, or NULL where the library's convolution is the better way.
Tensor *convolve_by_taps(const Convolution *c);
