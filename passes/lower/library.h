// What the lowerings of matmul, convolution and attention share.
#pragma once

#include "ir/routine.h"
#include "passes/lower/call.h"

// Both lists end with NULL. The caller adds the attributes.
Routine *add_library_call(Lowering *lowering, LibraryKind kind, Tensor *const *inputs,
                          Tensor *const *outputs);
// Fails unless the tensors, of which `other` may be NULL, have one dtype.
void require_same_dtype(const Call *call, const Tensor *tensor, const Tensor *other);
// Whether cuBLASLt and cuDNN compute in it.
bool is_library_dtype(DType dtype);
Tensor *tensor_reshape(Lowering *lowering, Tensor *tensor, int rank, Expr *const *size);
Tensor *tensor_zeros(Lowering *lowering, DType dtype, int rank, Expr *const *size,
                     const int *order);
