// The routines that a library runs. Lowering gives their operands any strides, and each output a
// dense buffer of its own; passes/library/meet_demands.c then gives them strides that the GPU's
// libraries take. Bundles store the names, and the order of operands and attributes, so those can
// only be added to.
#pragma once

#include "ir/kernel.h"

typedef enum {
    LIBRARY_NONE,
    // (a[batch, m, k], b[batch, k, n], optional bias[n]) -> [batch, m, n], which may be wider
    LIBRARY_MATMUL,
    // Over x[n, c, ...], w[k, c / groups, ...] and y[n, k, ...], with 2 or 3 spatial dimensions.
    LIBRARY_CONVOLUTION,     // (x, w) -> y
    LIBRARY_INPUT_GRADIENT,  // (y, w) -> x
    LIBRARY_WEIGHT_GRADIENT, // (y, x) -> w
    // (query, key, value, optional bias) -> (result, optional log-sum-exp), all of rank 4
    LIBRARY_ATTENTION,
    LIBRARY_COUNT,
} LibraryKind;

enum { MOST_SPATIAL = 3 };
// The attributes of a convolution: the groups, then each setting for MOST_SPATIAL dimensions.
enum {
    CONVOLUTION_GROUPS,
    CONVOLUTION_STRIDE,
    CONVOLUTION_PADDING = CONVOLUTION_STRIDE + MOST_SPATIAL,
    CONVOLUTION_DILATION = CONVOLUTION_PADDING + MOST_SPATIAL,
    CONVOLUTION_ATTRIBUTES = CONVOLUTION_DILATION + MOST_SPATIAL,
};
// Under the causal flag, query i sees the keys up to i.
enum { ATTENTION_SCALE, ATTENTION_CAUSAL, ATTENTION_ATTRIBUTES };
enum { ATTENTION_QUERY, ATTENTION_KEY, ATTENTION_VALUE, ATTENTION_BIAS };

const char *library_name(LibraryKind kind);
// LIBRARY_NONE for a kernel that is anything else.
LibraryKind library_kind(const Kernel *kernel);
