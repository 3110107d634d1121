// Reductions over any set of dimensions. Narrow floats accumulate in float32.
#include "ir/complex.h"
#include "ir/scalar.h"
#include "passes/lower/call.h"

#include <math.h>

typedef struct {
    Loop loop;
    Tensor *self;
    AxisSet axes;
    Expr *value;    // the operand's element
    Expr *position; // its row-major place among those reduced with it
    Expr *count;
    bool is_empty;
} Reduction;

static Reduction begin_over(const Call *call, uint32_t dims) {
    Context *cx = call->cx;
    Reduction r = {.self = tensor_arg(call, "self"),
                   .position = index_const(cx, 0),
                   .count = index_const(cx, 1)};
    bool keepdim = bool_arg(call, "keepdim");
    Expr *size[MAX_RANK], *at[MAX_RANK];
    int rank = 0;
    for (int d = 0; d < r.self->rank; d++)
        if (keepdim || !(dims >> d & 1))
            size[rank++] = dims >> d & 1 ? index_const(cx, 1) : r.self->size[d];
    r.loop = loop_over(call->lowering, rank, size);
    for (int d = 0, kept = 0; d < r.self->rank; d++) {
        if (!(dims >> d & 1)) {
            at[d] = r.loop.at[kept++];
            continue;
        }
        kept += keepdim;
        r.is_empty |= decide_equal(cx, r.self->size[d], index_const(cx, 0));
        at[d] =
            r.is_empty ? index_const(cx, 0) : kernel_add_axis(cx, r.loop.kernel, r.self->size[d]);
        r.axes |= at[d]->axes;
        r.position = index_add(cx, index_mul(cx, r.position, r.self->size[d]), at[d]);
        r.count = index_mul(cx, r.count, r.self->size[d]);
    }
    r.value = tensor_read(cx, r.self, at);
    return r;
}

static Reduction begin(const Call *call) {
    return begin_over(call, dims_arg(call, "dim", tensor_arg(call, "self")->rank));
}

static Value finish(const Reduction *r, DType dtype, Expr *result) {
    return tensor_value(loop_store(&r->loop, expr_cast(r->loop.lowering->cx, dtype, result), NULL));
}

static Expr *operand_as(Context *cx, const Reduction *r, DType dtype) {
    if (dtype == DT_C64)
        fail(cx, FAIL_UNSUPPORTED,
             "of the reductions of complex numbers, only sums and means are supported; use "
             "view_as_real first");
    return expr_cast(cx, compute_type(dtype), expr_cast(cx, dtype, r->value));
}

static Expr *accumulate(Context *cx, const Reduction *r, ReduceKind kind, DType dtype) {
    if (r->is_empty)
        return expr_int(cx, compute_type(dtype), kind == REDUCE_PROD || kind == REDUCE_MIN);
    if (dtype == DT_C64 && kind == REDUCE_SUM) {
        Expr *z = expr_cast(cx, DT_C64, r->value);
        return complex_of(cx, expr_reduced(cx, kind, r->axes, real_part(cx, z)),
                          expr_reduced(cx, kind, r->axes, imaginary_part(cx, z)));
    }
    if (dtype == DT_BOOL && (kind == REDUCE_SUM || kind == REDUCE_PROD))
        kind = kind == REDUCE_SUM ? REDUCE_MAX : REDUCE_MIN;
    return expr_reduced(cx, kind, r->axes, operand_as(cx, r, dtype));
}

static Value lower_accumulation(Call *call) {
    Reduction r = begin(call);
    DType dtype = dtype_arg(
        call, "dtype", dtype_info(r.self->dtype)->class < CLASS_FLOAT ? DT_I64 : r.self->dtype);
    return finish(&r, dtype, accumulate(call->cx, &r, call->row->datum, dtype));
}

static Value lower_mean(Call *call) {
    Context *cx = call->cx;
    Reduction r = begin(call);
    DType dtype = dtype_arg(call, "dtype", r.self->dtype);
    require_float(call, dtype == DT_C64 ? DT_F32 : dtype);
    Expr *sum = accumulate(cx, &r, REDUCE_SUM, dtype);
    return finish(&r, dtype, expr_binary(cx, OP_DIV, sum, expr_cast(cx, sum->dtype, r.count)));
}

// Here alone, an empty list of dimensions means none of them.
static Value lower_truth(Call *call) {
    Value dims = arg(call, "dim");
    Reduction r = dims.kind == VALUE_LIST && !dims.items.count ? begin_over(call, 0) : begin(call);
    return finish(&r, r.self->dtype == DT_U8 ? DT_U8 : DT_BOOL,
                  accumulate(call->cx, &r, call->row->datum, DT_BOOL));
}

static Reduction begin_nonempty(const Call *call) {
    Reduction r = begin(call);
    if (r.is_empty)
        fail(call->cx, FAIL_GRAPH, "'%s' has no value over an empty dimension of %s",
             call->row->name, tensor_text(call->cx, r.self));
    return r;
}

static Value lower_extreme(Call *call) {
    Reduction r = begin_nonempty(call);
    return finish(&r, r.self->dtype, accumulate(call->cx, &r, call->row->datum, r.self->dtype));
}

static Expr *winner(const Call *call, const Reduction *r, int part) {
    Context *cx = call->cx;
    Expr *operands[] = {operand_as(cx, r, r->self->dtype), r->position};
    return r->axes ? expr_result(cx, expr_reduce(cx, call->row->datum, r->axes, operands, 2), part)
                   : operands[part];
}

static Value lower_position(Call *call) {
    Reduction r = begin_nonempty(call);
    return finish(&r, DT_I64, winner(call, &r, 1));
}

static Value lower_extreme_and_position(Call *call) {
    Reduction r = begin_nonempty(call);
    Value parts[2] = {finish(&r, r.self->dtype, winner(call, &r, 0))};
    parts[1] = finish(&r, DT_I64, winner(call, &r, 1));
    return list_value(call->cx, parts, 2);
}

enum { WITH_MEAN = 1, AS_DEVIATION = 2 };

static Value lower_variance(Call *call) {
    Context *cx = call->cx;
    Reduction r = begin(call);
    DType dtype = r.self->dtype, wide = compute_type(dtype);
    require_float(call, dtype);
    Expr *x = r.is_empty ? expr_real(cx, wide, NAN) : operand_as(cx, &r, dtype);
    Expr *moments = r.axes && !r.is_empty ? expr_reduce(cx, REDUCE_MOMENTS, r.axes, &x, 1) : NULL;
    Expr *mean = moments ? expr_result(cx, moments, 0) : expr_reduced(cx, REDUCE_SUM, 0, x);
    Expr *squares = moments ? expr_result(cx, moments, 1) : expr_binary(cx, OP_SUB, x, x);
    Expr *correction = number_arg(call, has_arg(call, "unbiased") ? "unbiased" : "correction");
    correction = correction ? correction : index_const(cx, 1);
    Expr *freedom =
        expr_binary(cx, OP_SUB, expr_cast(cx, wide, r.count), expr_cast(cx, wide, correction));
    Expr *variance =
        expr_binary(cx, OP_DIV, squares, expr_binary(cx, OP_MAX, freedom, expr_int(cx, wide, 0)));
    Value parts[2] = {finish(
        &r, dtype, call->row->datum & AS_DEVIATION ? expr_unary(cx, OP_SQRT, variance) : variance)};
    if (!(call->row->datum & WITH_MEAN))
        return parts[0];
    parts[1] = finish(&r, dtype, mean);
    return list_value(cx, parts, 2);
}

#define OVER_DIMS "Tensor self, ints? dim=None, bool keepdim=False"
#define VARIANCE "Tensor self, ints? dim=None, Scalar? correction=None, bool keepdim=False"

#define UNBIASED "Tensor self, ints? dim=None, *, bool unbiased, bool keepdim=False"
#define SPREAD(name, flags)                                                                        \
    {name, UNBIASED, lower_variance, flags}, {name, VARIANCE, lower_variance, flags}, {            \
        name, "Tensor self, bool unbiased", lower_variance, flags                                  \
    }

// clang-format off
const OpRow reduction_ops[] = {
    {"sum",      OVER_DIMS ", *, dtype? dtype=None", lower_accumulation, REDUCE_SUM},
    {"prod",     OVER_DIMS ", *, dtype? dtype=None", lower_accumulation, REDUCE_PROD},
    {"mean",     OVER_DIMS ", *, dtype? dtype=None", lower_mean},
    {"any",      OVER_DIMS,     lower_truth,    REDUCE_MAX},
    {"all",      OVER_DIMS,     lower_truth,    REDUCE_MIN},
    {"amax",     OVER_DIMS,     lower_extreme,  REDUCE_MAX},
    {"amin",     OVER_DIMS,     lower_extreme,  REDUCE_MIN},
    {"argmax",   OVER_DIMS,     lower_position, REDUCE_ARGMAX},
    {"argmin",   OVER_DIMS,     lower_position, REDUCE_ARGMIN},
    {"max",      "Tensor self", lower_extreme,  REDUCE_MAX},
    {"min",      "Tensor self", lower_extreme,  REDUCE_MIN},
    {"max",      "Tensor self, int dim, bool keepdim=False", lower_extreme_and_position, REDUCE_ARGMAX},
    {"min",      "Tensor self, int dim, bool keepdim=False", lower_extreme_and_position, REDUCE_ARGMIN},
    SPREAD("var",      0),
    SPREAD("var_mean", WITH_MEAN),
    SPREAD("std",      AS_DEVIATION),
    SPREAD("std_mean", WITH_MEAN | AS_DEVIATION),
    {0},
};
// clang-format on
