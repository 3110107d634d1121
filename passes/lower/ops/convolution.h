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
// The result without its bias, and the gradient of the input. NULL where the library's convolution
// is the better way.
Tensor *convolve_depthwise(const Convolution *c);
Tensor *depthwise_input_gradient(const Convolution *c, Tensor *gradient);
// The same convolution, with more channels and a smaller window if that suits the library better.
Convolution unfold_windows(const Convolution *c);
// Lays out as the weight of `c` what is shaped like that of unfold_windows(c).
Tensor *fold_filters(const Convolution *c, Tensor *unfolded);
