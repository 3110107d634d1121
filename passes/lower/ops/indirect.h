// Indices that come from data, shared by the ops that read at them and those that write at them.
#pragma once

#include "passes/lower/call.h"

typedef enum {
    INDEX_STRICT,  // from 0 up to the size, or the run reports it
    INDEX_WRAPS,   // a negative one counts from the end
    INDEX_CLAMPED, // the same, and one out of range means the nearest end
} IndexRule;

// The position that the loaded `value` names along a dimension of `size`. It may be out of range.
Expr *data_position(const Call *call, Expr *value, Expr *size, IndexRule rule);
// Fails unless `index` holds int32 or int64.
void require_index_type(const Call *call, const Tensor *index);
// The operand `index` of gather and scatter, which may not be larger than `other` outside `dim`.
void require_index_fits(const Call *call, const Tensor *index, const Tensor *other, int dim);

// self[indices]: the index tensors broadcast together, and their shape replaces the indexed
// dimensions where those are adjacent, or else comes first.
typedef struct {
    Tensor *self;
    Tensor *index[MAX_RANK]; // for each dimension of self, or NULL
    IndexRule rule;
    int rank; // of the result
    Expr *size[MAX_RANK];
    int first, count;    // the result's dimensions that the indices span
    int place[MAX_RANK]; // where each dimension that is not indexed lies in the result
} Indexing;

Indexing indexing_of(const Call *call, Tensor *self, ValueList indices, IndexRule rule);
// The list [None, ..., index] that indexes dimension `dim` alone.
ValueList index_along(Context *cx, int dim, Tensor *index);
// The point of self that the result's point `at` stands for.
void indexing_locate(const Call *call, const Indexing *x, Expr *const *at, Expr **found);
bool is_mask_type(DType dtype);
