// Products of 8-bit floats, with a scale for each factor or for each of its rows or columns. The
// library applies the scales where it can. Otherwise it gives float32 sums, which a kernel scales.
#include "passes/lower/library.h"

typedef struct {
    Tensor *a, *b, *scales[2], *bias;
    DType dtype;
    bool is_by_row, is_hasty;
} Scaled;

static bool is_float8(DType dtype) {
    return dtype == DT_F8E4M3 || dtype == DT_F8E5M2;
}

static _Noreturn void refuse_blocks(Context *cx) {
    fail(cx, FAIL_UNSUPPORTED,
         "a scaled product takes one f32 scale for a factor, or one for each row of the first and "
         "each column of the second; for scales by blocks, dequantise the factors first");
}

// As a matrix that broadcasts to the result. `dim` is the one that it may vary along.
static Tensor *scale_of(const Call *call, Value given, int dim, Expr *length, bool *is_by_row) {
    Context *cx = call->cx;
    Tensor *scale = given.items.count == 1 ? given.items.items->tensor : given.tensor;
    Expr *one = index_const(cx, 1), *size[] = {one, one};
    if (!scale || scale->dtype != DT_F32)
        refuse_blocks(cx);
    if (!is_int(tensor_elements(cx, scale), 1)) {
        if (scale->rank > 2 || !decide_equal(cx, tensor_elements(cx, scale), length) ||
            (scale->rank == 2 && !decide_equal(cx, scale->size[!dim], one)))
            refuse_blocks(cx);
        size[dim] = length;
        *is_by_row = true;
    }
    return tensor_reshape(call->lowering, scale, 2, size);
}

static Scaled read_operands(const Call *call) {
    enum { BY_ROW = 1 };
    Context *cx = call->cx;
    Scaled s = {tensor_arg(call, "self"), tensor_arg(call, "mat2"),
                .bias = tensor_arg(call, "bias"), .is_hasty = bool_arg(call, "use_fast_accum")};
    s.dtype = dtype_arg(call, "out_dtype", s.a->dtype);
    if (!is_float8(s.a->dtype) || !is_float8(s.b->dtype) || s.a->rank != 2 || s.b->rank != 2 ||
        !decide_equal(cx, s.a->size[1], s.b->size[0]) || !is_float(s.dtype) ||
        (s.bias && !decide_equal(cx, tensor_elements(cx, s.bias), s.b->size[1])))
        fail(cx, FAIL_GRAPH,
             "'%s' cannot multiply %s by %s; it needs matrices of 8-bit floats with one depth, a "
             "bias for each column, and a floating result",
             call->row->name, tensor_text(cx, s.a), tensor_text(cx, s.b));
    for (int side = 0; side < 2; side++) {
        Expr *list[MAX_RANK];
        int count = ints_arg(call, side ? "recipe_b" : "recipe_a", list);
        if (count > 1 || (count && decide_value(cx, list[0]) > BY_ROW))
            refuse_blocks(cx);
        s.scales[side] = scale_of(call, arg(call, side ? "scale_b" : "scale_a"), side,
                                  (side ? s.b : s.a)->size[side], &s.is_by_row);
    }
    Expr *dims[MAX_RANK];
    int count = ints_arg(call, "contraction_dim", dims);
    if (count && (count != 2 || wrap_dim(cx, dims[0], 2) != 1 || wrap_dim(cx, dims[1], 2) != 0))
        fail(cx, FAIL_UNSUPPORTED, "'%s' sums over the dimensions [1, 0]; transpose the factors",
             call->row->name);
    s.bias = s.bias ? tensor_reshape(call->lowering, s.bias, 1, &s.b->size[1]) : NULL;
    return s;
}

static Tensor *call_library(Lowering *lowering, const Scaled *s, DType dtype, bool scales) {
    Context *cx = lowering->cx;
    Expr *one = index_const(cx, 1), *size[] = {one, s->a->size[0], s->b->size[1]};
    if (tensor_is_empty(cx, s->a) || tensor_is_empty(cx, s->b))
        return tensor_zeros(lowering, dtype, 2, size + 1, NULL);
    Tensor *operands[PRODUCT_OPERANDS] = {
        tensor_expand(cx, s->a, 3, (Expr *[]){one, size[1], s->a->size[1]}),
        tensor_expand(cx, s->b, 3, (Expr *[]){one, s->a->size[1], size[2]}),
        scales ? s->bias : NULL,
        [PRODUCT_RESULT] = tensor_allocate(lowering, dtype, 3, size, NULL)};
    for (int side = 0; side < 2 && scales; side++) {
        Expr *length = s->is_by_row ? size[1 + side] : one;
        Tensor *spread = tensor_expand(cx, s->scales[side], 2,
                                       (Expr *[]){side ? one : length, side ? length : one});
        operands[PRODUCT_SCALE_A + side] = tensor_reshape(lowering, spread, 1, &length);
    }
    add_call(lowering, ROUTINE_PRODUCT, operands,
             (Expr *[PRODUCT_ATTRIBUTES]){
                 [PRODUCT_FAST_SUMS] = expr_bool(cx, s->is_hasty && is_float8(s->a->dtype))});
    return tensor_reshape(lowering, operands[PRODUCT_RESULT], 2, size + 1);
}

static Value lower_scaled(Call *call) {
    Context *cx = call->cx;
    Lowering *lowering = call->lowering;
    Scaled s = read_operands(call);
    const Target *target = &lowering->plan->target;
    bool is_native = multiplies_float8(target, s.a->dtype, s.b->dtype);
    bool is_half = dtype_size(s.dtype) == 2;
    if (is_native && !tensor_is_empty(cx, s.a) && (is_half || s.dtype == DT_F32) &&
        (!s.is_by_row || (is_half && target->arch == 90)) &&
        (!s.bias || (is_half && s.bias->dtype == s.dtype)))
        return tensor_value(call_library(lowering, &s, s.dtype, true));
    if (!is_native) {
        s.a = tensor_convert(lowering, s.a, DT_F16, tensor_order(cx, s.a));
        s.b = tensor_convert(lowering, s.b, DT_F16, tensor_order(cx, s.b));
    }
    Tensor *sums = call_library(lowering, &s, DT_F32, false),
           *last = is_float8(s.dtype) ? tensor_arg(call, "scale_result") : NULL;
    Loop loop = loop_over(lowering, 2, sums->size);
    Expr *value = expr_binary(
        cx, OP_MUL, loop_read(&loop, sums),
        expr_binary(cx, OP_MUL, loop_read(&loop, s.scales[0]), loop_read(&loop, s.scales[1])));
    if (s.bias)
        value = expr_binary(cx, OP_ADD, value, expr_cast(cx, DT_F32, loop_read(&loop, s.bias)));
    if (last)
        value = expr_binary(cx, OP_MUL, value, expr_cast(cx, DT_F32, loop_read(&loop, last)));
    return tensor_value(loop_store(&loop, expr_cast(cx, s.dtype, value), NULL));
}

const OpRow scaled_ops[] = {
    {"_scaled_mm",
     "Tensor self, Tensor mat2, Tensor scale_a, Tensor scale_b, Tensor? bias=None, "
     "Tensor? scale_result=None, dtype? out_dtype=None, bool use_fast_accum=False",
     lower_scaled},
    {"_scaled_mm_v2",
     "Tensor self, Tensor mat2, Tensors scale_a, ints recipe_a, ints swizzle_a, Tensors scale_b, "
     "ints recipe_b, ints swizzle_b, Tensor? bias, dtype? out_dtype, ints contraction_dim=[], "
     "bool use_fast_accum=False",
     lower_scaled},
    {0},
};
