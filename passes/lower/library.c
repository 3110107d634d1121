// Adds library calls to the plan.
#include "passes/lower/library.h"

// It goes by the op that the graph names: attention's products stay exact, as eager's kernels are.
static bool allows_tf32(const Lowering *lowering) {
    return (lowering->library_rows == matmul_ops && lowering->plan->tf32.products) ||
           (lowering->library_rows == convolution_ops && lowering->plan->tf32.convolutions);
}

void add_call(Lowering *lowering, RoutineKind kind, Tensor *const *operands,
              Expr *const *attributes) {
    Context *cx = lowering->cx;
    Routine *routine = routine_new(cx, routine_row(kind), lowering->node);
    for (int slot = 0; slot < routine->row->operand_count; slot++) {
        if (!operands[slot])
            continue;
        require_current(cx, operands[slot]->storage);
        // An in-place view op changes its tensor, which must not reach into the routine.
        routine->operands[slot] = tensor_view(tensor_copy_view(cx, operands[slot]));
    }
    for (int slot = 0; slot < routine->row->attribute_count; slot++)
        if (attributes && attributes[slot])
            routine->attributes[slot] = attributes[slot];
    if (tf32_slot(routine->row) >= 0 && operands[0]->dtype == DT_F32 && allows_tf32(lowering))
        routine->attributes[tf32_slot(routine->row)] = expr_bool(cx, true);
    PUSH(cx, lowering->plan->kernels, kernel_calling(cx, routine));
}

void require_same_dtype(const Call *call, const Tensor *tensor, const Tensor *other) {
    if (other && other->dtype != tensor->dtype)
        fail(call->cx, FAIL_GRAPH,
             "'%s' needs operands of one dtype, but these are %s and %s; convert one",
             call->row->name, tensor_text(call->cx, tensor), tensor_text(call->cx, other));
}

Tensor *tensor_reshape(Lowering *lowering, Tensor *tensor, int rank, Expr *const *size) {
    return CALL(lowering, "reshape", tensor_value(tensor), ints_value(lowering->cx, size, rank))
        .tensor;
}

Tensor *tensor_zeros(Lowering *lowering, DType dtype, int rank, Expr *const *size,
                     const int *order) {
    Loop loop = loop_over(lowering, rank, size);
    return loop_store(&loop, expr_int(lowering->cx, dtype, 0), order);
}
