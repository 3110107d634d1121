// Lowering makes every matrix product a call. One stays so where a library is the better choice;
// the others become plain sums of products, which fuse like any reduction.
#include "ir/axes.h"
#include "ir/routine.h"
#include "passes/passes.h"

enum { BATCH, ROW, COLUMN, DEPTH };

static bool suits_library(const Routine *product) {
    const View *a = &product->operands[PRODUCT_A], *b = &product->operands[PRODUCT_B];
    return is_library_dtype(a->buffer->dtype) && !is_int(a->size[2], 1) &&
           !(is_int(a->size[1], 1) && is_int(b->size[2], 1));
}

static Kernel *summed_products(Context *cx, const Routine *product) {
    const View *operands = product->operands, *result = &operands[PRODUCT_RESULT];
    DType dtype = result->buffer->dtype, wide = is_float(dtype) ? compute_type(dtype) : DT_I64;
    Expr *depth = operands[PRODUCT_A].size[2], *k = index_axis(cx, DEPTH, depth), *at[DEPTH];
    for (int d = BATCH; d < DEPTH; d++)
        at[d] = index_axis(cx, d, result->size[d]);
    Expr *a = view_read(cx, operands[PRODUCT_A], (Expr *[]){at[BATCH], at[ROW], k}),
         *b = view_read(cx, operands[PRODUCT_B], (Expr *[]){at[BATCH], k, at[COLUMN]});
    Expr *sum =
        expr_reduced(cx, REDUCE_SUM, k->axes,
                     expr_binary(cx, OP_MUL, expr_cast(cx, wide, a), expr_cast(cx, wide, b)));
    if (operands[PRODUCT_BIAS].buffer)
        sum = expr_binary(cx, OP_ADD, sum,
                          expr_cast(cx, wide, view_read(cx, operands[PRODUCT_BIAS], &at[COLUMN])));
    Kernel *kernel = kernel_defining(cx, *result, expr_cast(cx, dtype, sum), product->node);
    kernel_add_axis(cx, kernel, depth);
    kernel->stores.items->origin = origin_new(cx, product->node, kernel->stores.items);
    return kernel;
}

void choose_products(Context *cx, Plan *plan) {
    EACH (kernel, plan->kernels) {
        const Routine *product = call_of(*kernel, ROUTINE_PRODUCT);
        if (product && !suits_library(product))
            *kernel = summed_products(cx, product);
    }
}
