// Adds library calls to the plan.
#include "passes/lower/library.h"

static ViewList views_of(Context *cx, Tensor *const *tensors) {
    ViewList views = {0};
    for (; *tensors; tensors++) {
        require_current(cx, (*tensors)->storage);
        // An in-place view op changes its tensor, which must not reach into the routine.
        PUSH(cx, views, tensor_view(tensor_copy_view(cx, *tensors)));
    }
    return views;
}

Routine *add_library_call(Lowering *lowering, LibraryKind kind, Tensor *const *inputs,
                          Tensor *const *outputs) {
    Context *cx = lowering->cx;
    Kernel *kernel = NEW(cx, Kernel);
    kernel->routine = NEW(cx, Routine);
    *kernel->routine = (Routine){.name = library_name(kind),
                                 .inputs = views_of(cx, inputs),
                                 .outputs = views_of(cx, outputs),
                                 .node = lowering->node};
    PUSH(cx, lowering->plan->kernels, kernel);
    return kernel->routine;
}

void require_same_dtype(const Call *call, const Tensor *tensor, const Tensor *other) {
    if (other && other->dtype != tensor->dtype)
        fail(call->cx, FAIL_GRAPH,
             "'%s' needs operands of one dtype, but these are %s and %s; convert one",
             call->row->name, tensor_text(call->cx, tensor), tensor_text(call->cx, other));
}

bool is_library_dtype(DType dtype) {
    return is_float(dtype) && dtype_size(dtype) > 1;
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
