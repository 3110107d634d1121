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

static Value lower_movedim(Call *call) {
    Context *cx = call->cx;
    Expr *from[MAX_RANK], *to[MAX_RANK], *dims[MAX_RANK] = {0};
    int rank = tensor_arg(call, "self")->rank, count = ints_arg(call, "source", from);
    if (ints_arg(call, "destination", to) != count)
        fail(cx, FAIL_GRAPH, "give one destination for each source");
    uint32_t moved = count ? dims_arg(call, "source", rank) : 0;
    for (int i = 0; i < count; i++)
        dims[wrap_dim(cx, to[i], rank)] = from[i];
    for (int d = 0, next = 0; d < rank; d++) {
        while (!dims[d] && moved >> next & 1)
            next++;
        dims[d] = dims[d] ? dims[d] : index_const(cx, next++);
    }
    return CALL(call->lowering, "permute", arg(call, "self"), ints_value(cx, dims, rank));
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

Slice slice_args(const Call *call, const Tensor *self) {
    Context *cx = call->cx;
    int dim = sliced_dim(call, self);
    Expr *zero = index_const(cx, 0), *size = self->size[dim], *step = index_arg(call, "step");
    if (!decide_less(cx, zero, step))
        fail(cx, FAIL_GRAPH, "the step of a slice must be positive; use `flip` to reverse");
    Expr *start =
        has_arg(call, "start") ? slice_bound(cx, index_arg(call, "start"), zero, size) : zero;
    Expr *end = has_arg(call, "end") ? slice_bound(cx, index_arg(call, "end"), start, size) : size;
    Expr *reach = index_sub(cx, end, start);
    // Clamped so that a huge step does not overflow the stride.
    step = step->lo > INT32_MAX && decide_less(cx, size, step) ? index_offset(cx, size, 1) : step;
    return (Slice){dim, start, index_ceil_div(cx, reach, step), step};
}

Slice select_args(const Call *call, const Tensor *self) {
    Context *cx = call->cx;
    int dim = sliced_dim(call, self);
    Expr *given = index_arg(call, "index"), *size = self->size[dim], *one = index_const(cx, 1);
    Expr *index = decide_less(cx, given, index_const(cx, 0)) ? index_add(cx, given, size) : given;
    if (!decide(cx, index_in_range(cx, index, size)))
        fail(cx, FAIL_GRAPH, "index %s is out of range for a dimension of size %s",
             expr_text(cx, given), expr_text(cx, size));
    return (Slice){dim, index, one, one};
}

Tensor *tensor_slice(Context *cx, const Tensor *tensor, Slice slice) {
    Tensor *result = tensor_copy_view(cx, tensor);
    Expr *stride = tensor->stride[slice.dim];
    result->offset = index_add(cx, result->offset, index_mul(cx, slice.start, stride));
    result->size[slice.dim] = slice.length;
    result->stride[slice.dim] = index_mul(cx, stride, slice.step);
    return result;
}

static Value lower_slice(Call *call) {
    Tensor *self = tensor_arg(call, "self");
    return tensor_value(tensor_slice(call->cx, self, slice_args(call, self)));
}

static Value lower_select(Call *call) {
    Tensor *self = tensor_arg(call, "self");
    Slice slice = select_args(call, self);
    Tensor *result = tensor_slice(call->cx, self, slice);
    remove_dim(result, slice.dim);
    return tensor_value(result);
}

static Value narrowed(Context *cx, const Tensor *self, int dim, Expr *start, Expr *length) {
    Expr *zero = index_const(cx, 0);
    if (decide_less(cx, start, zero) || decide_less(cx, length, zero) ||
        decide_less(cx, self->size[dim], index_add(cx, start, length)))
        fail(cx, FAIL_GRAPH, "%s elements from %s do not fit dimension %d of %s",
             expr_text(cx, length), expr_text(cx, start), dim, tensor_text(cx, self));
    return tensor_value(tensor_slice(cx, self, (Slice){dim, start, length, index_const(cx, 1)}));
}

static Value lower_narrow(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    int dim = sliced_dim(call, self);
    Expr *start = index_arg(call, "start");
    if (decide_less(cx, start, index_const(cx, 0)))
        start = index_add(cx, start, self->size[dim]);
    return narrowed(cx, self, dim, start, index_arg(call, "length"));
}

static int64_t piece_count(Context *cx, Expr *count) {
    enum { MOST_PIECES = 1 << 16 };
    int64_t value = decide_value(cx, count);
    if (value > MOST_PIECES)
        fail(cx, FAIL_UNSUPPORTED, "this makes over %d tensors; use `slice` for those you need",
             MOST_PIECES);
    return value;
}

static Value lower_split(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    int dim = sliced_dim(call, self);
    bool chunks = has_arg(call, "chunks");
    Expr *zero = index_const(cx, 0), *size = self->size[dim];
    Expr *given = index_arg(call, chunks ? "chunks" : "split_size");
    bool empty = decide_equal(cx, size, zero);
    if (decide_less(cx, given, index_const(cx, chunks || !empty)))
        fail(cx, FAIL_GRAPH, "the size or number of the pieces must be positive");
    Expr *length = chunks ? index_ceil_div(cx, size, given) : given, *start = zero;
    int64_t count = piece_count(cx, !empty   ? index_ceil_div(cx, size, length)
                                    : chunks ? given
                                             : index_const(cx, 1));
    Value pieces = {.kind = VALUE_LIST};
    for (int64_t i = 0; i < count; i++, start = index_add(cx, start, length))
        PUSH(cx, pieces.items,
             narrowed(cx, self, dim, start, i + 1 < count ? length : index_sub(cx, size, start)));
    return pieces;
}

static Value lower_split_with_sizes(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    int dim = sliced_dim(call, self);
    Value sizes = arg(call, "split_sizes"), pieces = {.kind = VALUE_LIST};
    Expr *start = index_const(cx, 0);
    EACH (size, sizes.items) {
        Expr *length = expr_cast(cx, DT_INDEX, size->number);
        PUSH(cx, pieces.items, narrowed(cx, self, dim, start, length));
        start = index_add(cx, start, length);
    }
    if (!decide_equal(cx, start, self->size[dim]))
        fail(cx, FAIL_GRAPH, "the sizes of the pieces add up to %s; they must add up to %s",
             expr_text(cx, start), expr_text(cx, self->size[dim]));
    return pieces;
}

static Value lower_unbind(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    int dim = sliced_dim(call, self);
    Value pieces = {.kind = VALUE_LIST};
    for (int64_t i = 0, count = piece_count(cx, self->size[dim]); i < count; i++) {
        Value piece = narrowed(cx, self, dim, index_const(cx, i), index_const(cx, 1));
        remove_dim(piece.tensor, dim);
        PUSH(cx, pieces.items, piece);
    }
    return pieces;
}

static Value lower_transpose(Call *call) {
    Tensor *self = tensor_arg(call, "self"), *result = self_view(call);
    bool named = has_arg(call, "dim0");
    if (!named && self->rank > 2)
        fail(call->cx, FAIL_GRAPH, "'t' takes at most 2 dimensions; use `transpose` on %s",
             tensor_text(call->cx, self));
    int a = named ? dim_arg(call, "dim0", self->rank) : 0;
    int b = named ? dim_arg(call, "dim1", self->rank) : MAX(self->rank - 1, 0);
    result->size[a] = self->size[b];
    result->size[b] = self->size[a];
    result->stride[a] = self->stride[b];
    result->stride[b] = self->stride[a];
    return tensor_value(result);
}

static void append_dim(Context *cx, Tensor *tensor, Expr *size, Expr *stride) {
    require_rank(cx, tensor->rank + 1);
    tensor->size[tensor->rank] = size;
    tensor->stride[tensor->rank++] = stride;
}

static Value lower_diagonal(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *result = self_view(call);
    int row = dim_arg(call, "dim1", self->rank), column = dim_arg(call, "dim2", self->rank);
    if (row == column)
        fail(cx, FAIL_GRAPH, "a diagonal needs two different dimensions");
    Expr *zero = index_const(cx, 0), *offset = index_arg(call, "offset");
    bool below = decide_less(cx, offset, zero);
    int shifted = below ? row : column, other = below ? column : row;
    offset = below ? index_scale(cx, offset, -1) : offset;
    Expr *length = index_sub(cx, self->size[shifted], offset);
    length = decide_less(cx, self->size[other], length) ? self->size[other] : length;
    if (decide_less(cx, zero, length))
        result->offset = index_add(cx, self->offset, index_mul(cx, offset, self->stride[shifted]));
    else
        length = zero;
    remove_dim(result, MAX(row, column));
    remove_dim(result, MIN(row, column));
    append_dim(cx, result, length, index_add(cx, self->stride[row], self->stride[column]));
    return tensor_value(result);
}

static Value lower_unfold(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *result = at_least_1d(cx, self);
    int dim = dim_arg(call, "dimension", self->rank);
    Expr *size = index_arg(call, "size"), *step = index_arg(call, "step");
    Expr *room = index_sub(cx, result->size[dim], size), *stride = result->stride[dim];
    Expr *zero = index_const(cx, 0);
    if (decide_less(cx, room, zero) || decide_less(cx, size, zero) || !decide_less(cx, zero, step))
        fail(cx, FAIL_GRAPH, "'unfold' needs a positive step and a size from 0 to %s",
             expr_text(cx, result->size[dim]));
    result->size[dim] = index_offset(cx, index_div(cx, room, step), 1);
    result->stride[dim] = index_mul(cx, stride, step);
    result->rank = self->rank;
    append_dim(cx, result, size, stride);
    return tensor_value(result);
}

static Value lower_as_strided(Call *call) {
    Context *cx = call->cx;
    Tensor *result = self_view(call);
    strided_args(call, result);
    if (has_arg(call, "storage_offset"))
        result->offset = index_arg(call, "storage_offset");
    Expr *end = index_add(cx, result->offset, tensor_span(cx, result));
    Expr *elements = result->storage->buffer->elements;
    if (decide_less(cx, result->offset, index_const(cx, 0)) ||
        (!tensor_is_empty(cx, result) && decide_less(cx, elements, end)))
        fail(cx, FAIL_GRAPH,
             "this view runs from element %s to %s, but its storage holds %s; keep it inside",
             expr_text(cx, result->offset), expr_text(cx, end), expr_text(cx, elements));
    return tensor_value(result);
}

static Value lower_flatten(Call *call) {
    Context *cx = call->cx;
    Tensor *shape = at_least_1d(cx, tensor_arg(call, "self"));
    int first = dim_arg(call, "start_dim", shape->rank),
        last = dim_arg(call, "end_dim", shape->rank);
    if (first > last)
        fail(cx, FAIL_GRAPH, "start_dim comes after end_dim; swap them");
    shape->size[first] = index_product(cx, shape->size + first, last - first + 1);
    for (; last > first; last--)
        remove_dim(shape, last);
    return CALL(call->lowering, "reshape", arg(call, "self"),
                ints_value(cx, shape->size, shape->rank));
}

static Value lower_unflatten(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *part = self_view(call), *shape = self_view(call);
    int dim = sliced_dim(call, self);
    part->rank = ints_arg(call, "sizes", part->size);
    infer_size(cx, &(Tensor){.dtype = self->dtype, .rank = 1, .size = {self->size[dim]}}, part);
    shape->rank = dim;
    for (int d = 0; d < part->rank; d++)
        append_dim(cx, shape, part->size[d], NULL);
    for (int d = dim + 1; d < self->rank; d++)
        append_dim(cx, shape, self->size[d], NULL);
    return CALL(call->lowering, "reshape", arg(call, "self"),
                ints_value(cx, shape->size, shape->rank));
}

static Value lower_broadcast_in_dim(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *result = self_view(call);
    Expr *size[MAX_RANK];
    result->rank = ints_arg(call, "shape", size);
    uint32_t kept = self->rank ? dims_arg(call, "dims", result->rank) : 0;
    if (__builtin_popcount(kept) != self->rank)
        fail(cx, FAIL_GRAPH, "list one dimension of the result for each of %s",
             tensor_text(cx, self));
    for (int d = 0, own = 0; d < result->rank; d++) {
        result->size[d] = kept >> d & 1 ? self->size[own] : index_const(cx, 1);
        result->stride[d] = kept >> d & 1 ? self->stride[own++] : index_const(cx, 0);
    }
    return CALL(call->lowering, "expand", tensor_value(result), arg(call, "shape"));
}

// clang-format off
const OpRow view_ops[] = {
    {"alias",            "Tensor self",                                 lower_alias},
    {"detach",           "Tensor self",                                 lower_alias},
    {"lift_fresh",       "Tensor self",                                 lower_alias},
    {"prims.view_of",    "Tensor self",                                 lower_alias},
    {"view",             "Tensor self, ints size",                      lower_reshape},
    {"_unsafe_view",     "Tensor self, ints size",                      lower_reshape},
    {"reshape",          "Tensor self, ints size",                      lower_reshape},
    {"flatten",          "Tensor self, int start_dim=0, int end_dim=-1", lower_flatten},
    {"unflatten",        "Tensor self, int dim, ints sizes",            lower_unflatten},
    {"permute",          "Tensor self, ints dims",                      lower_permute},
    {"prims.transpose",  "Tensor self, ints dims",                      lower_permute},
    {"movedim",          "Tensor self, ints source, ints destination",  lower_movedim},
    {"transpose",        "Tensor self, int dim0, int dim1",             lower_transpose},
    {"t",                "Tensor self",                                 lower_transpose},
    {"expand",           "Tensor self, ints size, bool implicit=False", lower_expand},
    {"broadcast_to",     "Tensor self, ints size",                      lower_expand},
    {"prims.broadcast_in_dim", "Tensor self, ints shape, ints dims",    lower_broadcast_in_dim},
    {"unsqueeze",        "Tensor self, int dim",                        lower_unsqueeze},
    {"squeeze",          "Tensor self, ints? dim=None",                 lower_squeeze},
    {"select",           "Tensor self, int dim, int index",             lower_select},
    {"slice",            "Tensor self, int dim=0, int? start=None, int? end=None, int step=1", lower_slice},
    {"narrow",           "Tensor self, int dim, int start, int length", lower_narrow},
    {"split",            "Tensor self, int split_size, int dim=0",      lower_split},
    {"split",            "Tensor self, ints split_sizes, int dim=0",    lower_split_with_sizes},
    {"unsafe_split",     "Tensor self, int split_size, int dim=0",      lower_split},
    {"chunk",            "Tensor self, int chunks, int dim=0",          lower_split},
    {"split_with_sizes", "Tensor self, ints split_sizes, int dim=0",    lower_split_with_sizes},
    {"unbind",           "Tensor self, int dim=0",                      lower_unbind},
    {"diagonal",         "Tensor self, int offset=0, int dim1=0, int dim2=1", lower_diagonal},
    {"unfold",           "Tensor self, int dimension, int size, int step",    lower_unfold},
    {"as_strided",       "Tensor self, ints size, ints stride, int? storage_offset=None", lower_as_strided},
    {0},
};
// clang-format on
