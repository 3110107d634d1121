// Ops that make a tensor from nothing or copy one: constants, ranges, random numbers, conversions.
#include "passes/lower/call.h"

#include <string.h>

static Loop loop_over_size_arg(const Call *call) {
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
                            self                                   ? self->dtype
                            : fill.number && has_arg(call, "size") ? promote_values(&fill, 1)
                                                                   : DT_F32);
    Loop loop = like ? loop_over(call->lowering, like->rank, like->size) : loop_over_size_arg(call);
    Expr *value =
        expr_cast(cx, dtype, fill.number ? fill.number : index_const(cx, call->row->datum));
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

static Value lower_seeds(Call *call) {
    Expr *count = number_arg(call, "count");
    Loop loop = loop_over(call->lowering, 1, &count);
    return tensor_value(loop_store(&loop, expr_seed(call->cx, loop.at[0]), NULL));
}

static Value lower_lookup_seed(Call *call) {
    return CALL(call->lowering, "select", arg(call, "seeds"),
                number_value(index_const(call->cx, 0)), arg(call, "index"));
}

static Value lower_random(Call *call) {
    Context *cx = call->cx;
    Tensor *seed = tensor_arg(call, "seed");
    if (seed->dtype != DT_I64 || seed->rank != 0)
        fail(cx, FAIL_GRAPH, "a seed is one i64, but this is %s; take it from inductor_lookup_seed",
             tensor_text(cx, seed));
    Loop loop = loop_over_size_arg(call);
    Expr *position = flatten_index(cx, loop.rank, loop.kernel->extent, loop.at);
    return tensor_value(loop_store(
        &loop, expr_random(cx, call->row->datum, loop_read(&loop, seed), position, NULL), NULL));
}

#define OPTIONS "*, dtype? dtype=None, word? memory_format=None"

// clang-format off
const OpRow creation_ops[] = {
    {"full",          "ints size, Scalar fill_value, " OPTIONS,   lower_full},
    {"full_like",     "Tensor self, Scalar fill_value, " OPTIONS, lower_full},
    {"scalar_tensor", "Scalar fill_value, " OPTIONS,              lower_full},
    {"empty",         "ints size, " OPTIONS,                      lower_full, 0},
    {"zeros",         "ints size, " OPTIONS,                      lower_full, 0},
    {"ones",          "ints size, " OPTIONS,                      lower_full, 1},
    {"prims.iota",    "int length, *, int start=0, int step=1, dtype? dtype=None", lower_iota},

    {"prims.convert_element_type", "Tensor self, dtype dtype",    lower_convert},
    {"_to_copy",      "Tensor self, " OPTIONS,                    lower_convert},
    {"clone",         "Tensor self, *, word? memory_format=None", lower_convert},
    {"copy",          "Tensor self, Tensor src, bool non_blocking=False", lower_copy},
    {"copy_",         "Tensor self, Tensor src, bool non_blocking=False", lower_assign},
    {"lift_fresh_copy", "Tensor self",                            lower_convert},
    {"empty_strided",     "ints size, ints stride, " OPTIONS,              lower_empty_strided},
    {"new_empty_strided", "Tensor self, ints size, ints stride, " OPTIONS, lower_empty_strided},

    {"prims.inductor_seeds",       "int count, word? device=None",         lower_seeds},
    {"prims.inductor_lookup_seed", "Tensor seeds, int index",              lower_lookup_seed},
    {"prims.inductor_random",      "ints size, Tensor seed, ='rand' mode",  lower_random, RANDOM_UNIFORM},
    {"prims.inductor_random",      "ints size, Tensor seed, ='randn' mode", lower_random, RANDOM_NORMAL},
    {0},
};
// clang-format on
