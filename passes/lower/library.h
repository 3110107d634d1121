// What the lowerings of matmul, convolution and attention share.
#pragma once

#include "ir/routine.h"
#include "passes/lower/call.h"

// Both lists go by the slots of the routine's row. An operand that is absent is NULL.
void add_call(Lowering *lowering, RoutineKind kind, Tensor *const *operands,
              Expr *const *attributes);
// Fails unless the tensors, of which `other` may be NULL, have one dtype.
void require_same_dtype(const Call *call, const Tensor *tensor, const Tensor *other);
Tensor *tensor_reshape(Lowering *lowering, Tensor *tensor, int rank, Expr *const *size);
Tensor *tensor_zeros(Lowering *lowering, DType dtype, int rank, Expr *const *size,
                     const int *order);
