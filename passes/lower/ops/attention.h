// What the forward and backward passes of attention share.
#pragma once

#include "passes/lower/library.h"

// The datum of a row. The ops differ in what they return beside the result, and in its strides.
typedef enum { PLAIN, FLASH, FLASH_FOR_CPU, EFFICIENT, CUDNN } Flavour;
enum { BATCH, HEAD, POSITION, FEATURE, RANK };

static const int heads_inside[RANK] = {FEATURE, HEAD, POSITION, BATCH};

typedef struct {
    Lowering *lowering;
    Tensor *query, *key, *value, *bias;
    Tensor *shape; // the query, with the result's dimensions before the positions
    Flavour flavour;
    Expr *scale, *dropout;
    Expr *diagonal; // NULL, or how far past its own position a query sees
    Expr *scores[RANK], *size[RANK];
    // The caller sets these.
    Tensor *seed, *offset;    // of dropout; each is a 0-d i64
    Tensor *result, *log_sum; // the latter keeps the dimension of the keys
} Attention;

Attention attention_of(const Call *call);

// Dropout's two passes draw one mask only if they make the same choices, so both then act as if
// the gradient of the bias were wanted wherever it may be.
bool plans_bias_gradient(const Attention *a);
bool has_fused_kernel(Context *cx, const Attention *a);
// What the backward pass needs beyond that.
bool has_fused_backward(const Attention *a, bool has_bias_gradient);
// With hidden keys added, since cuDNN writes the gradient of a bias only in whole packets.
Attention with_whole_packets(const Attention *a);
// The seed or the offset as a routine takes it: absent without dropout.
Tensor *state_operand(const Attention *a, Tensor *number);

// The pieces of a decomposition, in float32 or wider. This one has a head for each of the query's.
Value for_each_head(const Attention *a, const Tensor *tensor);
// Scaled, biased and masked.
Value scores_of(const Attention *a);
// What dropout multiplies each weight by, or None.
Value dropout_factors(const Attention *a);
