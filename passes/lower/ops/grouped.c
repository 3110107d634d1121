// _grouped_mm: one product for each group, where the groups divide the rows, the columns or the
// depth at offsets that are on the device.
#include "passes/lower/library.h"

static Tensor *transposed(Lowering *lowering, Tensor *tensor) {
    Context *cx = lowering->cx;
    return CALL(lowering, "transpose", tensor_value(tensor), number_value(index_const(cx, -1)),
                number_value(index_const(cx, -2)))
        .tensor;
}

static Tensor *as_stack(Context *cx, Tensor *tensor) {
    return tensor->rank == 3
               ? tensor
               : tensor_expand(cx, tensor, 3,
                               (Expr *[]){index_const(cx, 1), tensor->size[0], tensor->size[1]});
}

// Eager pads each row of the result to whole packets.
static Tensor *padded_result(Lowering *lowering, DType dtype, int rank, Expr *const *size) {
    Context *cx = lowering->cx;
    int width = PACKET_BYTES / dtype_size(dtype);
    Expr *padded[] = {size[0], size[1], size[rank - 1]};
    padded[rank - 1] =
        index_scale(cx, index_ceil_div(cx, padded[2], index_const(cx, width)), width);
    Tensor *result = tensor_allocate(lowering, dtype, rank, padded, NULL);
    result->size[rank - 1] = size[rank - 1];
    return result;
}

static Tensor *with_padding(Lowering *lowering, Tensor *values) {
    Tensor *result = padded_result(lowering, values->dtype, values->rank, values->size);
    if (result->stride[result->rank - 2] == result->size[result->rank - 1])
        return CALL(lowering, "contiguous", tensor_value(values)).tensor;
    store_into(lowering, tensor_view(result), values);
    return result;
}

static Tensor *checked_ends(Lowering *lowering, const Tensor *offsets, Expr *length) {
    Context *cx = lowering->cx;
    Loop loop = loop_over(lowering, 1, offsets->size);
    Expr *end = index_checked(cx, expr_cast(cx, DT_INDEX, loop_read(&loop, offsets)),
                              index_const(cx, 0), index_offset(cx, length, 1), lowering->node);
    return loop_store(&loop, expr_cast(cx, DT_I32, end), NULL);
}

// Of `a`'s rows if `b` is a stack of matrices, and otherwise of the depth.
static Tensor *divided_product(Lowering *lowering, Tensor *a, Tensor *b, const Tensor *offsets,
                               DType dtype) {
    Context *cx = lowering->cx;
    bool divides_depth = b->rank == 2;
    Expr *all[] = {offsets->size[0], a->size[0], b->size[b->rank - 1]},
         **size = all + !divides_depth;
    int rank = 2 + divides_depth;
    if (tensor_is_empty(cx, a) || tensor_is_empty(cx, b) || tensor_is_empty(cx, offsets))
        return with_padding(lowering, tensor_zeros(lowering, dtype, rank, size, NULL));
    if (ANY(side, ((ExprList){(Expr *[]){all[1], all[2], a->size[1]}, 3}),
            decide_less(cx, index_const(cx, INT32_MAX / 2), *side)))
        fail(cx, FAIL_UNSUPPORTED, "a grouped product's matrices have sides under 2^30; split it");
    Tensor *ends = checked_ends(lowering, offsets, a->size[divides_depth]),
           *result = padded_result(lowering, dtype, rank, size);
    add_call(lowering, ROUTINE_GROUPED,
             (Tensor *[]){as_stack(cx, a), as_stack(cx, b), ends, as_stack(cx, result)},
             (Expr *[]){expr_bool(cx, divides_depth)});
    return result;
}

static Value lower_grouped(Call *call) {
    Context *cx = call->cx;
    Lowering *lowering = call->lowering;
    Tensor *a = tensor_arg(call, "self"), *b = tensor_arg(call, "mat2"),
           *offsets = tensor_arg(call, "offs");
    DType dtype = dtype_arg(call, "out_dtype", a->dtype);
    require_same_dtype(call, a, b);
    if (!is_library_dtype(a->dtype) || a->dtype == DT_F64 || (dtype != a->dtype && dtype != DT_F32))
        fail(cx, FAIL_GRAPH, "'_grouped_mm' takes f16, bf16 or f32, and gives that or f32");
    if (MIN(a->rank, b->rank) < 2 || MAX(a->rank, b->rank) > 3 ||
        !decide_equal(cx, a->size[a->rank - 1], b->size[b->rank - 2]))
        fail(cx, FAIL_GRAPH,
             "'_grouped_mm' cannot multiply %s by %s; each needs 2 or 3 dimensions, and one depth",
             tensor_text(cx, a), tensor_text(cx, b));
    if (a->rank == 3 && b->rank == 3 && !offsets) {
        Value product = CALL(lowering, "bmm", tensor_value(a), tensor_value(b),
                             ((Value){VALUE_DTYPE, .dtype = dtype}));
        return tensor_value(with_padding(lowering, product.tensor));
    }
    const Tensor *stack = a->rank == 3 ? a : b;
    if (!offsets || a->rank + b->rank == 6 || offsets->dtype != DT_I32 || offsets->rank != 1 ||
        (stack->rank == 3 && !decide_equal(cx, stack->size[0], offsets->size[0])))
        fail(cx, FAIL_GRAPH,
             "'_grouped_mm' needs one i32 offset for each group, unless both factors have 3 "
             "dimensions; check 'offs'");
    if (a->rank == 2)
        return tensor_value(divided_product(lowering, a, b, offsets, dtype));
    Tensor *turned =
        divided_product(lowering, transposed(lowering, b), transposed(lowering, a), offsets, dtype);
    return tensor_value(with_padding(lowering, transposed(lowering, turned)));
}

const OpRow grouped_ops[] = {
    {"_grouped_mm",
     "Tensor self, Tensor mat2, Tensor? offs=None, =None bias=None, dtype? out_dtype=None",
     lower_grouped},
    // Transformers traces this in its place, unless the weights are bfloat16.
    RECIPE("transformers.grouped_mm_fallback", "Tensor input, Tensor weight, Tensor offs",
           "contiguous(_grouped_mm(input, weight, to(offs, torch.int32)))"),
    {0},
};
