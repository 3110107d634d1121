// Views: ops that change sizes, strides and offset, and move no data.
#include "passes/lower/call.h"

static Tensor *self_view(const Call *call) {
    return tensor_copy_view(call->cx, tensor_arg(call, "self"));
}

static Value lower_alias(Call *call) {
    return tensor_value(self_view(call));
}

static void remove_dim(Tensor *tensor, int dim) {
    for (tensor->rank--; dim < tensor->rank; dim++) {
        tensor->size[dim] = tensor->size[dim + 1];
        tensor->stride[dim] = tensor->stride[dim + 1];
    }
}

static void infer_size(Context *cx, const Tensor *self, Tensor *result) {
    Expr *elements = tensor_elements(cx, self), *known = index_const(cx, 1);
    const char *asked = sizes_text(cx, result->size, result->rank);
    int open = -1;
    bool valid = true;
    for (int d = 0; d < result->rank; d++) {
        if (is_int(result->size[d], -1) && open < 0)
            open = d;
        else if (decide_less(cx, result->size[d], index_const(cx, 0)))
            valid = false;
        else
            known = index_mul(cx, known, result->size[d]);
    }
    if (open >= 0 && (valid &= example_of(cx, known) > 0))
        result->size[open] = index_div(cx, elements, known);
    if (!valid || !decide_equal(cx, tensor_elements(cx, result), elements))
        fail(cx, FAIL_GRAPH, "%s cannot be viewed as %s; the numbers of elements must be equal",
             tensor_text(cx, self), asked);
}

// Each run of dimensions that is contiguous in `self` must be covered by whole new dimensions.
static bool restride(Context *cx, const Tensor *self, Tensor *result) {
    int next = result->rank - 1;
    Expr *one = index_const(cx, 1);
    for (int d = self->rank - 1; d >= 0;) {
        if (is_int(self->size[d], 1)) {
            d--;
            continue;
        }
        Expr *base = self->stride[d], *run = self->size[d], *covered = one;
        for (d--; d >= 0 && (is_int(self->size[d], 1) ||
                             decide_equal(cx, self->stride[d], index_mul(cx, run, base)));
             d--)
            run = index_mul(cx, run, self->size[d]);
        for (; next >= 0 && covered != run &&
               (typical_of(cx, covered) < typical_of(cx, run) ||
                example_of(cx, covered) < example_of(cx, run));
             next--) {
            result->stride[next] = index_mul(cx, covered, base);
            covered = index_mul(cx, covered, result->size[next]);
        }
        if (!decide_equal(cx, covered, run))
            return false;
    }
    for (; next >= 0; next--)
        result->stride[next] = next + 1 < result->rank
                                   ? index_mul(cx, result->stride[next + 1], result->size[next + 1])
                                   : one;
    return true;
}

static Value lower_reshape(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *result = self_view(call);
    result->rank = ints_arg(call, "size", result->size);
    infer_size(cx, self, result);
    bool empty = example_of(cx, tensor_elements(cx, self)) == 0;
    if (!empty && restride(cx, self, result))
        return tensor_value(result);
    if (!empty) {
        result->storage = tensor_convert(call->lowering, self, self->dtype, NULL)->storage;
        result->offset = index_const(cx, 0);
    }
    dense_strides(cx, result->rank, result->size, NULL, result->stride);
    return tensor_value(result);
}

static Value lower_permute(Call *call) {
    Tensor *self = tensor_arg(call, "self"), *result = self_view(call);
    Expr *dims[MAX_RANK];
    if (ints_arg(call, "dims", dims) != self->rank ||
        dims_arg(call, "dims", self->rank) != (1U << self->rank) - 1)
        fail(call->cx, FAIL_GRAPH, "a permutation of %s must list each of its %d dimensions once",
             tensor_text(call->cx, self), self->rank);
    for (int d = 0; d < self->rank; d++) {
        int from = wrap_dim(call->cx, dims[d], self->rank);
        result->size[d] = self->size[from];
        result->stride[d] = self->stride[from];
    }
    return tensor_value(result);
}

static Value lower_expand(Call *call) {
    Tensor *self = tensor_arg(call, "self");
    Expr *size[MAX_RANK];
    int rank = ints_arg(call, "size", size);
    for (int d = 0; d < rank; d++) {
        int own = d - (rank - self->rank);
        if (is_int(size[d], -1) && own >= 0)
            size[d] = self->size[own];
        if (decide_less(call->cx, size[d], index_const(call->cx, 0)))
            fail(call->cx, FAIL_GRAPH,
                 "size %d of this expansion is negative; -1 keeps only a size that exists", d);
    }
    return tensor_value(tensor_expand(call->cx, self, rank, size));
}

static Value lower_unsqueeze(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *result = self_view(call);
    require_rank(cx, ++result->rank);
    int dim = dim_arg(call, "dim", result->rank);
    for (int d = dim; d < self->rank; d++) {
        result->size[d + 1] = self->size[d];
        result->stride[d + 1] = self->stride[d];
    }
    result->size[dim] = index_const(cx, 1);
    result->stride[dim] =
        dim < self->rank ? index_mul(cx, self->size[dim], self->stride[dim]) : result->size[dim];
    return tensor_value(result);
}

static Value lower_squeeze(Call *call) {
    Tensor *result = self_view(call);
    Value listed = arg(call, "dim");
    uint32_t dims =
        listed.kind == VALUE_LIST && !listed.items.count ? 0 : dims_arg(call, "dim", result->rank);
    for (int d = result->rank - 1; d >= 0; d--)
        if (dims >> d & 1 && decide_equal(call->cx, result->size[d], index_const(call->cx, 1)))
            remove_dim(result, d);
    return tensor_value(result);
}

static int sliced_dim(const Call *call, const Tensor *self) {
    if (self->rank == 0)
        fail(call->cx, FAIL_GRAPH, "a 0-d tensor has no dimension for '%s'; unsqueeze it first",
             call->row->name);
    return dim_arg(call, "dim", self->rank);
}

static Expr *slice_bound(Context *cx, Expr *bound, Expr *least, Expr *size) {
    if (decide_less(cx, bound, index_const(cx, 0)))
        bound =
            decide_less(cx, bound, index_scale(cx, size, -1)) ? least : index_add(cx, bound, size);
    return decide_less(cx, bound, least) ? least : decide_less(cx, size, bound) ? size : bound;
}

static Value lower_slice(Call *call) {
    Context *cx = call->cx;
    Tensor *result = self_view(call);
    int dim = sliced_dim(call, result);
    Expr *zero = index_const(cx, 0), *size = result->size[dim], *step = number_arg(call, "step");
    if (!decide_less(cx, zero, step))
        fail(cx, FAIL_GRAPH, "the step of a slice must be positive; use `flip` to reverse");
    Expr *start =
        has_arg(call, "start") ? slice_bound(cx, number_arg(call, "start"), zero, size) : zero;
    Expr *end = has_arg(call, "end") ? slice_bound(cx, number_arg(call, "end"), start, size) : size;
    result->offset = index_add(cx, result->offset, index_mul(cx, start, result->stride[dim]));
    result->size[dim] = index_ceil_div(cx, index_sub(cx, end, start), step);
    result->stride[dim] = index_mul(cx, result->stride[dim], step);
    return tensor_value(result);
}

static Value lower_select(Call *call) {
    Context *cx = call->cx;
    Tensor *result = self_view(call);
    int dim = sliced_dim(call, result);
    Expr *given = number_arg(call, "index"), *size = result->size[dim];
    Expr *index = decide_less(cx, given, index_const(cx, 0)) ? index_add(cx, given, size) : given;
    if (!decide(cx, index_in_range(cx, index, size)))
        fail(cx, FAIL_GRAPH, "index %s is out of range for a dimension of size %s",
             expr_text(cx, given), expr_text(cx, size));
    result->offset = index_add(cx, result->offset, index_mul(cx, index, result->stride[dim]));
    remove_dim(result, dim);
    return tensor_value(result);
}

// clang-format off
const OpRow view_ops[] = {
    {"alias",        "Tensor self",                                  lower_alias},
    {"detach",       "Tensor self",                                  lower_alias},
    {"view",         "Tensor self, ints size",                       lower_reshape},
    {"_unsafe_view", "Tensor self, ints size",                       lower_reshape},
    {"reshape",      "Tensor self, ints size",                       lower_reshape},
    {"permute",      "Tensor self, ints dims",                       lower_permute},
    {"expand",       "Tensor self, ints size, bool implicit=False",  lower_expand},
    {"unsqueeze",    "Tensor self, int dim",                         lower_unsqueeze},
    {"squeeze",      "Tensor self, ints? dim=None",                  lower_squeeze},
    {"select",       "Tensor self, int dim, int index",              lower_select},
    {"slice",        "Tensor self, int dim=0, int? start=None, int? end=None, int step=1", lower_slice},
    {0},
};
// clang-format on
