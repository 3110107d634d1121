// Ops that make a tensor from nothing or copy one: constants, ranges and conversions.
#include "passes/lower/call.h"

#include <string.h>

Loop loop_over_size_arg(const Call *call) {
    Expr *size[MAX_RANK];
    int rank = ints_arg(call, "size", size);
    return loop_over(call->lowering, rank, size);
}

Tensor *tensor_of_scalar(const Call *call, Value scalar, DType dtype) {
    if (scalar.tensor && scalar.tensor->rank)
        fail(call->cx, FAIL_GRAPH, "this value must be a number or a 0-d tensor, but it is %s",
             tensor_text(call->cx, scalar.tensor));
    Loop loop = loop_over(call->lowering, 0, NULL);
    Expr *value = scalar.tensor ? loop_read(&loop, scalar.tensor) : scalar.number;
    return loop_store(&loop, expr_cast(call->cx, dtype, value), NULL);
}

// The datum is the value where the op takes none.
static Value lower_full(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *like = has_arg(call, "size") ? NULL : self;
    Value fill = arg(call, "fill_value");
    DType dtype = dtype_arg(call, "dtype",
                            self                                 ? self->dtype
                            : fill.kind && has_arg(call, "size") ? promote_values(&fill, 1)
                                                                 : DT_F32);
    Loop loop = like ? loop_over(call->lowering, like->rank, like->size) : loop_over_size_arg(call);
    Expr *value =
        fill.tensor
            ? loop_read(&loop, tensor_of_scalar(call, fill, dtype))
            : expr_cast(cx, dtype, fill.number ? fill.number : index_const(cx, call->row->datum));
    return tensor_value(loop_store(&loop, value, memory_format_arg(call, like, loop.rank)));
}

static Value lower_iota(Call *call) {
    Context *cx = call->cx;
    Expr *length = number_arg(call, "length");
    Loop loop = loop_over(call->lowering, 1, &length);
    Expr *value = index_add(cx, number_arg(call, "start"),
                            index_mul(cx, loop.at[0], number_arg(call, "step")));
    return tensor_value(
        loop_store(&loop, expr_cast(cx, dtype_arg(call, "dtype", DT_I64), value), NULL));
}

static Value lower_convert(Call *call) {
    Tensor *self = tensor_arg(call, "self");
    return tensor_value(tensor_convert(call->lowering, self, dtype_arg(call, "dtype", self->dtype),
                                       memory_format_arg(call, self, self->rank)));
}

static Value lower_copy(Call *call) {
    return tensor_value(
        tensor_in_place_of(call->lowering, tensor_arg(call, "self"), tensor_arg(call, "src")));
}

static Value lower_assign(Call *call) {
    tensor_assign(call->lowering, tensor_arg(call, "self"), tensor_arg(call, "src"));
    return arg(call, "self");
}

static Value lower_empty_strided(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *result = NEW(cx, Tensor);
    result->dtype = dtype_arg(call, "dtype", self ? self->dtype : DT_F32);
    result->offset = index_const(cx, 0);
    strided_args(call, result);
    Expr *span = tensor_span(cx, result);
    Loop loop = loop_over(call->lowering, 1, &span);
    result->storage = loop_store(&loop, expr_int(cx, result->dtype, 0), NULL)->storage;
    return tensor_value(result);
}

static Value lower_empty_permuted(Call *call) {
    Loop loop = loop_over_size_arg(call);
    Expr *layout[MAX_RANK];
    int order[MAX_RANK];
    if (ints_arg(call, "physical_layout", layout) != loop.rank ||
        dims_arg(call, "physical_layout", loop.rank) != (1U << loop.rank) - 1)
        fail(call->cx, FAIL_GRAPH, "the layout must list each of %d dimensions once", loop.rank);
    for (int d = 0; d < loop.rank; d++)
        order[loop.rank - 1 - d] = wrap_dim(call->cx, layout[d], loop.rank);
    Expr *zero = expr_int(call->cx, dtype_arg(call, "dtype", DT_F32), 0);
    return tensor_value(loop_store(&loop, zero, order));
}

static Value lower_fill(Call *call) {
    Tensor *self = tensor_arg(call, "self");
    Loop loop = loop_over(call->lowering, self->rank, self->size);
    Expr *value = loop_read(&loop, tensor_of_scalar(call, arg(call, "value"), self->dtype));
    return tensor_value(loop_store(&loop, value, tensor_order(call->cx, self)));
}

static Expr *range_length(Context *cx, Expr *start, Expr *end, Expr *step) {
    Expr *zero = expr_int(cx, step->dtype, 0), *reach = expr_binary(cx, OP_SUB, end, start);
    if (decide(cx, expr_binary(cx, OP_LT, step, zero))) {
        reach = expr_unary(cx, OP_NEG, reach);
        step = expr_unary(cx, OP_NEG, step);
    }
    if (!decide(cx, expr_binary(cx, OP_LT, zero, step)) ||
        !decide(cx, expr_binary(cx, OP_LE, zero, reach)))
        fail(cx, FAIL_GRAPH, "this range never reaches its end; give it a step towards the end");
    if (!is_float(step->dtype))
        return index_ceil_div(cx, reach, step);
    Expr *length = round_to_size(cx, OP_CEIL, apply_to_numbers(cx, OP_DIV, reach, step));
    if (example_of(cx, length) == INT64_MAX)
        fail(cx, FAIL_GRAPH, "this range is too long; give it a finite end");
    return length;
}

static Value lower_arange(Call *call) {
    Context *cx = call->cx;
    Value given[] = {has_arg(call, "start") ? arg(call, "start") : number_value(index_const(cx, 0)),
                     arg(call, "end"),
                     has_arg(call, "step") ? arg(call, "step") : number_value(index_const(cx, 1))};
    DType natural = promote_values(given, COUNT_OF(given)),
          dtype = dtype_arg(call, "dtype", natural);
    DType exact = is_float(natural) ? DT_F64 : DT_INDEX;
    Expr *length =
        range_length(cx, expr_cast(cx, exact, given[0].number),
                     expr_cast(cx, exact, given[1].number), expr_cast(cx, exact, given[2].number));
    Loop loop = loop_over(call->lowering, 1, &length);
    DType wide = is_float(natural) && is_float(dtype) ? compute_type(dtype) : DT_INDEX;
    Expr *travel = expr_binary(cx, OP_MUL, expr_cast(cx, wide, given[2].number),
                               expr_cast(cx, wide, loop.at[0]));
    Expr *value = expr_binary(cx, OP_ADD, expr_cast(cx, wide, given[0].number), travel);
    return tensor_value(loop_store(&loop, expr_cast(cx, dtype, value), NULL));
}

// Each half counts from its own end, so that both ends are exact.
static Value lower_linspace(Call *call) {
    Context *cx = call->cx;
    DType dtype = dtype_arg(call, "dtype", DT_F32), wide = dtype == DT_F64 ? DT_F64 : DT_F32;
    Expr *steps = index_arg(call, "steps"), *last = index_offset(cx, steps, -1);
    Loop loop = loop_over(call->lowering, 1, &steps);
    Expr *start =
        expr_cast(cx, wide, loop_read(&loop, tensor_of_scalar(call, arg(call, "start"), dtype)));
    Expr *end =
        expr_cast(cx, wide, loop_read(&loop, tensor_of_scalar(call, arg(call, "end"), dtype)));
    if (decide_less(cx, steps, index_const(cx, 2)))
        return tensor_value(loop_store(&loop, expr_cast(cx, dtype, start), NULL));
    Expr *step =
        expr_binary(cx, OP_DIV, expr_binary(cx, OP_SUB, end, start), expr_cast(cx, wide, last));
    Expr *early = index_less(cx, loop.at[0], index_div(cx, steps, index_const(cx, 2)));
    Expr *count = expr_select(cx, early, loop.at[0], index_sub(cx, loop.at[0], last));
    Expr *value =
        expr_fma(cx, step, expr_cast(cx, wide, count), expr_select(cx, early, start, end));
    return tensor_value(loop_store(&loop, expr_cast(cx, dtype, value), NULL));
}

static Value lower_eye(Call *call) {
    Context *cx = call->cx;
    Expr *size[] = {index_arg(call, "n"), index_arg(call, has_arg(call, "m") ? "m" : "n")};
    Loop loop = loop_over(call->lowering, 2, size);
    Expr *on_diagonal = index_equal(cx, loop.at[0], loop.at[1]);
    return tensor_value(
        loop_store(&loop, expr_cast(cx, dtype_arg(call, "dtype", DT_F32), on_diagonal), NULL));
}

static bool lies_in_order(Context *cx, const Tensor *tensor, const int *order) {
    Expr *stride[MAX_RANK];
    dense_strides(cx, tensor->rank, tensor->size, order, stride);
    for (int d = 0; d < tensor->rank && !tensor_is_empty(cx, tensor); d++)
        if (!is_int(tensor->size[d], 1) && !decide_equal(cx, stride[d], tensor->stride[d]))
            return false;
    return true;
}

// Unlike a conversion, this returns its operand where that already has the type and the layout.
static Value lower_ensure(Call *call) {
    Tensor *self = tensor_arg(call, "self"), *other = tensor_arg(call, "other");
    DType dtype = dtype_arg(call, "dtype", other ? other->dtype : self->dtype);
    const int *order = memory_format_arg(call, self, self->rank);
    const char *word = arg(call, "memory_format").word;
    bool any_layout = !word || !strcmp(word, "preserve_format");
    if (dtype == self->dtype && !bool_arg(call, "copy") &&
        (any_layout || lies_in_order(call->cx, self, order)))
        return arg(call, "self");
    return tensor_value(tensor_convert(call->lowering, self, dtype, order));
}

static Value lower_force_order(Call *call) {
    Tensor *self = tensor_arg(call, "self"), *wanted = tensor_copy_view(call->cx, self);
    if (ints_arg(call, "stride", wanted->stride) != self->rank)
        fail(call->cx, FAIL_GRAPH, "give one stride for each dimension of %s",
             tensor_text(call->cx, self));
    return tensor_value(
        tensor_convert(call->lowering, self, self->dtype, tensor_order(call->cx, wanted)));
}

#define OPTIONS "*, dtype? dtype=None, word? memory_format=None"
#define TO "bool non_blocking=False, bool copy=False, word? memory_format=None"

// clang-format off
const OpRow creation_ops[] = {
    {"full",              "ints size, Any fill_value, " OPTIONS,                 lower_full},
    {"full_like",         "Tensor self, Any fill_value, " OPTIONS,               lower_full},
    {"new_full",          "Tensor self, ints size, Any fill_value, " OPTIONS,    lower_full},
    {"scalar_tensor",     "Scalar fill_value, " OPTIONS,                         lower_full},
    {"empty",             "ints size, " OPTIONS,                                 lower_full, 0},
    {"zeros",             "ints size, " OPTIONS,                                 lower_full, 0},
    {"ones",              "ints size, " OPTIONS,                                 lower_full, 1},
    {"empty_like",        "Tensor self, " OPTIONS,                               lower_full, 0},
    {"zeros_like",        "Tensor self, " OPTIONS,                               lower_full, 0},
    {"ones_like",         "Tensor self, " OPTIONS,                               lower_full, 1},
    {"new_empty",         "Tensor self, ints size, " OPTIONS,                    lower_full, 0},
    {"new_zeros",         "Tensor self, ints size, " OPTIONS,                    lower_full, 0},
    {"new_ones",          "Tensor self, ints size, " OPTIONS,                    lower_full, 1},
    {"zero",              "Tensor self",                                         lower_full, 0},
    {"fill",              "Tensor self, Any value",                              lower_fill},
    {"empty_strided",     "ints size, ints stride, " OPTIONS,                    lower_empty_strided},
    {"new_empty_strided", "Tensor self, ints size, ints stride, " OPTIONS,       lower_empty_strided},
    {"empty_permuted",    "ints size, ints physical_layout, " OPTIONS,           lower_empty_permuted},
    {"prims.iota",        "int length, *, int start=0, int step=1, dtype? dtype=None", lower_iota},
    {"arange",            "Scalar end, " OPTIONS,                                lower_arange},
    {"arange",            "Scalar start, Scalar end, Scalar step=1, " OPTIONS,   lower_arange},
    {"linspace",          "Any start, Any end, int steps, " OPTIONS,       lower_linspace},
    {"eye",               "int n, int? m=None, " OPTIONS,                        lower_eye},

    {"prims.convert_element_type", "Tensor self, dtype dtype",                   lower_convert},
    {"prims.device_put",  "Tensor self, word device, bool non_blocking=False",   lower_convert},
    {"_to_copy",          "Tensor self, " OPTIONS,                               lower_convert},
    {"clone",             "Tensor self, *, word? memory_format=None",            lower_convert},
    {"lift_fresh_copy",   "Tensor self",                                         lower_convert},
    {"to",                "Tensor self, Tensor other, " TO,                      lower_ensure},
    {"to",                "Tensor self, word device, dtype? dtype=None, " TO,    lower_ensure},
    {"to",                "Tensor self, dtype? dtype=None, " TO,                 lower_ensure},
    {"type_as",           "Tensor self, Tensor other",                           lower_ensure},
    {"contiguous",        "Tensor self, *, word memory_format='contiguous_format'", lower_ensure},
    {"copy",              "Tensor self, Tensor src, bool non_blocking=False",    lower_copy},
    {"copy_",             "Tensor self, Tensor src, bool non_blocking=False",    lower_assign},
    {"prims.inductor_force_stride_order", "Tensor self, ints stride",            lower_force_order},
    {0},
};
// clang-format on
