// Views of memory as another dtype. A buffer has one dtype, so each is a copy of the bits, which
// keeps the view's strides and remembers its original so that a mutation cannot go unnoticed.
#include "passes/lower/call.h"

static DType integer_of_size(int bytes) {
    return bytes == 1 ? DT_U8 : bytes == 2 ? DT_I16 : bytes == 4 ? DT_I32 : DT_I64;
}

static Expr *bits_of(Context *cx, Expr *value) {
    DType bits = integer_of_size(dtype_size(value->dtype));
    return value->dtype == DT_BOOL ? expr_cast(cx, bits, value) : expr_bitcast(cx, bits, value);
}

// Element `at` of the memory that starts at `self`, read as `dtype`. Low bytes come first.
static Expr *read_as(Context *cx, const Tensor *self, DType dtype, Expr *at) {
    int from = dtype_size(self->dtype), to = dtype_size(dtype);
    DType wide = integer_of_size(MAX(from, to));
    Expr *pieces = index_const(cx, MAX(from / to, 1)), *bits = expr_int(cx, wide, 0);
    Expr *first =
        index_add(cx, self->offset, index_scale(cx, index_div(cx, at, pieces), MAX(to / from, 1)));
    for (int i = 0; i < to; i += from) {
        Expr *load = expr_load(cx, self->storage->buffer, index_offset(cx, first, i / from));
        Expr *part = expr_cast(cx, wide, bits_of(cx, load));
        if (from < to)
            part = expr_binary(cx, OP_AND, part, expr_int(cx, wide, ((int64_t)1 << 8 * from) - 1));
        bits = i ? expr_binary(cx, OP_OR, bits,
                               expr_binary(cx, OP_SHL, part, expr_int(cx, wide, 8L * i)))
                 : part;
    }
    if (from > to)
        bits =
            expr_binary(cx, OP_SHR, bits,
                        expr_cast(cx, wide, index_scale(cx, index_mod(cx, at, pieces), 8L * to)));
    bits = expr_cast(cx, integer_of_size(to), bits);
    return dtype == DT_BOOL ? expr_cast(cx, dtype, bits) : expr_bitcast(cx, dtype, bits);
}

static Tensor *reinterpreted(Lowering *lowering, const Tensor *self, DType dtype) {
    Context *cx = lowering->cx;
    Tensor *result = tensor_copy_view(cx, self);
    if (dtype == self->dtype)
        return result;
    int from = dtype_size(self->dtype), to = dtype_size(dtype), last = self->rank - 1;
    Expr *zero = index_const(cx, 0), *size = index_const(cx, to);
    bool fits =
        from == to || (last >= 0 && decide_equal(cx, self->stride[last], index_const(cx, 1)));
    for (int d = 0; fits && from != to && d <= last; d++) {
        Expr **scaled = d == last ? &result->size[d] : &result->stride[d];
        Expr *bytes = index_scale(cx, *scaled, from);
        fits = is_int(self->size[d], 1) && d < last
                   ? true
                   : decide_equal(cx, index_mod(cx, bytes, size), zero);
        *scaled = index_div(cx, bytes, size);
    }
    if (!fits)
        fail(cx, FAIL_GRAPH,
             "%s cannot be viewed as %s; its rows must be contiguous and hold whole elements",
             tensor_text(cx, self), dtype_name(dtype));
    require_current(cx, self->storage);
    result->dtype = dtype;
    result->offset = zero;
    Expr *span = tensor_span(cx, result);
    Loop loop = loop_over(lowering, 1, &span);
    result->storage = loop_store(&loop, read_as(cx, self, dtype, loop.at[0]), NULL)->storage;
    result->storage->original = self->storage;
    result->storage->copied = self->storage->buffer;
    return result;
}

static Value lower_view_dtype(Call *call) {
    return tensor_value(
        reinterpreted(call->lowering, tensor_arg(call, "self"), arg(call, "dtype").dtype));
}

static Value lower_view_as_real(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    if (self->dtype != DT_C64)
        fail(cx, FAIL_GRAPH, "'view_as_real' needs complex numbers, but this is %s",
             tensor_text(cx, self));
    Value rows =
        CALL(call->lowering, "unsqueeze", arg(call, "self"), number_value(index_const(cx, -1)));
    return tensor_value(reinterpreted(call->lowering, rows.tensor, DT_F32));
}

static Value lower_view_as_complex(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    if (self->dtype != DT_F32 || !self->rank ||
        !decide_equal(cx, self->size[self->rank - 1], index_const(cx, 2)))
        fail(cx, FAIL_GRAPH,
             "'view_as_complex' needs f32 pairs in the last dimension, but this is %s",
             tensor_text(cx, self));
    Tensor *result = reinterpreted(call->lowering, self, DT_C64);
    result->rank--;
    return tensor_value(result);
}

// clang-format off
const OpRow reinterpret_ops[] = {
    {"view",                "Tensor self, dtype dtype", lower_view_dtype},
    {"prims.view_of_dtype", "Tensor self, dtype dtype", lower_view_dtype},
    {"view_as_real",        "Tensor self",              lower_view_as_real},
    {"view_as_complex",     "Tensor self",              lower_view_as_complex},
    RECIPE("real", "Complex self", "select(view_as_real(self), -1, 0)"),
    RECIPE("real", "Tensor self",  "self"),
    RECIPE("imag", "Complex self", "select(view_as_real(self), -1, 1)"),
    {0},
};
// clang-format on
