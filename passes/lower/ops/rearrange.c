// Ops that rearrange elements by position alone. Where a result draws on several sources, each read
// is predicated by the range that its source covers, and a selection picks the one that applies.
#include "passes/lower/call.h"

enum { MOST_SELECTED_PIECES = 8 };

typedef VEC(Tensor *) TensorList;

// The elements of `source` where `at` lies inside it, else `other`.
static Expr *read_or(Context *cx, const Tensor *source, Expr *const *at, Expr *inside,
                     Expr *other) {
    Expr *value = expr_cast(cx, other->dtype, tensor_read_predicated(cx, source, at, &inside));
    return expr_select(cx, inside, value, other);
}

static Tensor *select_pieces(const Loop *loop, TensorList pieces, int dim, DType dtype,
                             const int *order) {
    Context *cx = loop->lowering->cx;
    Loop shifted = *loop;
    Expr *start = loop->kernel->extent[dim], *value = NULL;
    for (int i = pieces.count - 1; i >= 0; i--) {
        start = index_sub(cx, start, pieces.items[i]->size[dim]);
        shifted.at[dim] = index_sub(cx, loop->at[dim], start);
        Expr *inside = expr_bool(cx, true);
        Expr *piece =
            expr_cast(cx, dtype, tensor_read_predicated(cx, pieces.items[i], shifted.at, &inside));
        value = value ? expr_select(cx, inside, piece, value) : piece;
    }
    return loop_store(loop, value ? value : expr_int(cx, dtype, 0), order);
}

static void store_pieces(Lowering *lowering, const Tensor *result, TensorList pieces, int dim) {
    Context *cx = lowering->cx;
    Expr *start = index_const(cx, 0);
    EACH (piece, pieces) {
        Loop loop = loop_over(lowering, result->rank, (*piece)->size), shifted = loop;
        shifted.at[dim] = index_add(cx, loop.at[dim], start);
        Expr *value = expr_cast(cx, result->dtype, loop_read(&loop, *piece));
        loop_store_at(&loop, result, shifted.at, value)->is_piece = true;
        start = index_add(cx, start, (*piece)->size[dim]);
    }
}

// A tensor of shape [0] joins tensors of any shape.
static bool is_placeholder(Context *cx, const Tensor *tensor) {
    return tensor->rank == 1 && tensor_is_empty(cx, tensor);
}

static Value lower_cat(Call *call) {
    Context *cx = call->cx;
    ValueList given = arg(call, "tensors").items;
    if (!given.count)
        fail(cx, FAIL_GRAPH, "there is nothing to concatenate; list at least one tensor");
    Tensor *first = given.items[0].tensor;
    const int *order = suggested_order(cx, first);
    EACH (value, given) {
        if (value->tensor->rank == 0)
            fail(cx, FAIL_GRAPH, "a 0-d tensor cannot be concatenated; use `stack`");
        first = is_placeholder(cx, first) ? value->tensor : first;
        order = suggested_order(cx, value->tensor) == order ? order : NULL;
    }
    int dim = is_placeholder(cx, first) ? 0 : dim_arg(call, "dim", first->rank);
    Tensor *shape = tensor_copy_view(cx, first);
    Expr *total = index_const(cx, 0);
    TensorList pieces = {0};
    EACH (value, given) {
        Tensor *piece = value->tensor;
        if (is_placeholder(cx, piece))
            continue;
        shape->size[dim] = piece->size[dim];
        if (!same_sizes(cx, shape, piece))
            fail(cx, FAIL_GRAPH, "%s and %s cannot be concatenated; only dimension %d may differ",
                 tensor_text(cx, first), tensor_text(cx, piece), dim);
        total = index_add(cx, total, piece->size[dim]);
        // Sizes that are equal only by a guard become the same expression.
        if (!tensor_is_empty(cx, piece))
            PUSH(cx, pieces, tensor_expand(cx, piece, shape->rank, shape->size));
    }
    shape->size[dim] = total;
    DType dtype = promote_values(given.items, given.count);
    if (pieces.count <= MOST_SELECTED_PIECES) {
        Loop loop = loop_over(call->lowering, shape->rank, shape->size);
        return tensor_value(select_pieces(&loop, pieces, dim, dtype, order));
    }
    Tensor *result = tensor_allocate(call->lowering, dtype, shape->rank, shape->size, order);
    store_pieces(call->lowering, result, pieces, dim);
    return tensor_value(result);
}

static Value lower_stack(Call *call) {
    ValueList given = arg(call, "tensors").items;
    Value pieces = {.kind = VALUE_LIST};
    EACH (value, given) {
        if (!same_sizes(call->cx, given.items[0].tensor, value->tensor))
            fail(call->cx, FAIL_GRAPH, "%s and %s cannot be stacked; their shapes must be equal",
                 tensor_text(call->cx, given.items[0].tensor),
                 tensor_text(call->cx, value->tensor));
        PUSH(call->cx, pieces.items, CALL(call->lowering, "unsqueeze", *value, arg(call, "dim")));
    }
    return CALL(call->lowering, "cat", pieces, arg(call, "dim"));
}

enum { PAD_CONSTANT, PAD_REFLECT, PAD_REPLICATE };

static Expr *magnitude(Context *cx, Expr *a) {
    return index_max(cx, a, index_scale(cx, a, -1));
}

static Expr *padded_source(Context *cx, int mode, Expr *at, Expr *size) {
    Expr *last = index_offset(cx, size, -1);
    if (mode == PAD_REFLECT)
        at = index_sub(cx, last, magnitude(cx, index_sub(cx, last, magnitude(cx, at))));
    return mode == PAD_CONSTANT ? at : index_min(cx, index_max(cx, at, index_const(cx, 0)), last);
}

static Value lower_pad(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *shape = tensor_copy_view(cx, self);
    ValueList pads = arg(call, "pad").items;
    int mode = call->row->datum;
    if (pads.count % 2 || pads.count / 2 > self->rank)
        fail(cx, FAIL_GRAPH, "padding is a pair of amounts for each of at most %d last dimensions",
             self->rank);
    Expr *before[MAX_RANK] = {0}, *at[MAX_RANK];
    bool grows = false;
    for (int i = 0; i < pads.count; i++) {
        int d = self->rank - 1 - i / 2;
        Expr *amount = expr_cast(cx, DT_INDEX, pads.items[i].number);
        if (mode != PAD_CONSTANT &&
            !decide_less(cx, mode == PAD_REFLECT ? amount : index_const(cx, 0), self->size[d]))
            fail(cx, FAIL_GRAPH, "dimension %d of %s is too short for this padding; pad by less", d,
                 tensor_text(cx, self));
        before[d] = i % 2 ? before[d] : amount;
        shape->size[d] = index_add(cx, shape->size[d], amount);
        grows |= typical_of(cx, amount) > 0;
    }
    Loop loop = loop_over(call->lowering, shape->rank, shape->size);
    for (int d = 0; d < self->rank; d++)
        at[d] = before[d]
                    ? padded_source(cx, mode, index_sub(cx, loop.at[d], before[d]), self->size[d])
                    : loop.at[d];
    if (mode != PAD_CONSTANT)
        return tensor_value(loop_store(&loop, tensor_read(cx, self, at), NULL));
    Expr *fill = expr_cast(cx, self->dtype, number_arg(call, "value"));
    return tensor_value(loop_store(&loop, read_or(cx, self, at, expr_bool(cx, true), fill),
                                   grows ? suggested_order(cx, self) : tensor_order(cx, self)));
}

static void require_shape(const Call *call, const Tensor *part, const Tensor *source) {
    if (!same_sizes(call->cx, part, source))
        fail(call->cx, FAIL_GRAPH, "%s cannot replace a part of shape %s; the shapes must be equal",
             tensor_text(call->cx, source), sizes_text(call->cx, part->size, part->rank));
}

static Value replace_slice(const Call *call, Slice slice, const Tensor *source) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *part = tensor_slice(cx, self, slice);
    require_shape(call, part, source);
    source = tensor_expand(cx, source, part->rank, part->size);
    Loop loop = loop_over(call->lowering, self->rank, self->size), inner = loop;
    Expr *past = index_sub(cx, loop.at[slice.dim], slice.start);
    Expr *on_step = index_equal(cx, index_mod(cx, past, slice.step), index_const(cx, 0));
    inner.at[slice.dim] = index_div(cx, past, slice.step);
    Expr *value = read_or(cx, source, inner.at, on_step, loop_read(&loop, self));
    Tensor *result = loop_store(&loop, value, tensor_order(cx, self));
    int patch = begin_patch(call->lowering);
    store_into(call->lowering, tensor_view(tensor_slice(cx, result, slice)), source);
    end_patch(call->lowering, patch, self, result);
    return tensor_value(
        tensor_is_dense(cx, self) ? result : tensor_in_place_of(call->lowering, self, result));
}

static Value lower_slice_scatter(Call *call) {
    return replace_slice(call, slice_args(call, tensor_arg(call, "self")), tensor_arg(call, "src"));
}

static Value lower_select_scatter(Call *call) {
    Slice slice = select_args(call, tensor_arg(call, "self"));
    Value part =
        CALL(call->lowering, "select", arg(call, "self"), arg(call, "dim"), arg(call, "index"));
    require_shape(call, part.tensor, tensor_arg(call, "src"));
    return replace_slice(
        call, slice, CALL(call->lowering, "unsqueeze", arg(call, "src"), arg(call, "dim")).tensor);
}

// The formula names the view that is replaced, which takes the arguments after `src`.
static Value lower_view_scatter(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *result = tensor_copy_view(cx, self);
    if (tensor_is_empty(cx, self) || !tensor_is_nested(cx, self))
        result = tensor_convert(call->lowering, self, self->dtype, tensor_order(cx, self));
    Value args = list_value(cx, call->args + 1, call->count - 1);
    args.items.items[0] = tensor_value(result);
    Tensor *part = call_op(call->lowering, call->row->formula, args.items).tensor;
    require_shape(call, part, tensor_arg(call, "src"));
    if (tensor_is_empty(cx, part))
        return tensor_value(tensor_in_place_of(call->lowering, self, self));
    result->storage = NEW(cx, Storage);
    result->storage->buffer = overwritten(call->lowering, part, tensor_arg(call, "src"));
    return tensor_value(result);
}

static Value lower_flip(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    Value listed = arg(call, "dims");
    uint32_t dims = listed.number || listed.items.count ? dims_arg(call, "dims", self->rank) : 0;
    Loop loop = loop_over(call->lowering, self->rank, self->size), source = loop;
    for (int d = 0; d < self->rank; d++)
        if (dims >> d & 1)
            source.at[d] = index_sub(cx, index_offset(cx, self->size[d], -1), loop.at[d]);
    return tensor_value(loop_store(&loop, loop_read(&source, self), tensor_order(cx, self)));
}

static Value lower_repeat(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    Expr *size[MAX_RANK], *at[MAX_RANK];
    int rank = ints_arg(call, "repeats", size), extra = rank - self->rank;
    if (extra < 0)
        fail(cx, FAIL_GRAPH, "give a number of repeats for each dimension of %s",
             tensor_text(cx, self));
    for (int d = 0; d < self->rank; d++)
        size[extra + d] = index_mul(cx, size[extra + d], self->size[d]);
    Loop loop = loop_over(call->lowering, rank, size);
    for (int d = 0; d < self->rank; d++)
        at[d] = tensor_is_empty(cx, self) ? self->size[d]
                                          : index_mod(cx, loop.at[extra + d], self->size[d]);
    return tensor_value(loop_store(&loop, tensor_read(cx, self, at), NULL));
}

static Value lower_roll(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    Expr *shifts[MAX_RANK], *dims[MAX_RANK];
    int count = ints_arg(call, "shifts", shifts), listed = ints_arg(call, "dims", dims);
    if (count != MAX(listed, 1) || (listed && !self->rank))
        fail(cx, FAIL_GRAPH, "give one shift for each dimension, or one shift and no dimensions");
    Loop loop = loop_over(call->lowering, self->rank, self->size), source = loop;
    for (int i = 0; i < listed && !tensor_is_empty(cx, self); i++) {
        int d = wrap_dim(cx, dims[i], self->rank);
        source.at[d] = index_mod(cx, index_sub(cx, source.at[d], shifts[i]), self->size[d]);
    }
    if (!listed && !tensor_is_empty(cx, self)) {
        Expr *flat = index_sub(cx, flatten_index(cx, self->rank, self->size, loop.at), shifts[0]);
        unflatten_index(cx, self->rank, self->size, index_mod(cx, flat, tensor_elements(cx, self)),
                        source.at);
    }
    return tensor_value(loop_store(&loop, loop_read(&source, self), NULL));
}

// The datum is 1 for the upper triangle, -1 for the lower.
static Value lower_triangle(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    if (self->rank < 2)
        fail(cx, FAIL_GRAPH, "'%s' needs at least 2 dimensions, but this is %s", call->row->name,
             tensor_text(cx, self));
    Loop loop = loop_over(call->lowering, self->rank, self->size);
    Expr *diagonal = index_add(cx, loop.at[self->rank - 2], index_arg(call, "diagonal"));
    Expr *depth =
        index_scale(cx, index_sub(cx, loop.at[self->rank - 1], diagonal), call->row->datum);
    Expr *value = expr_select(cx, index_less(cx, depth, index_const(cx, 0)),
                              expr_int(cx, self->dtype, 0), loop_read(&loop, self));
    return tensor_value(loop_store(&loop, value, NULL));
}

#define PADDING "Tensor self, ints pad"

// clang-format off
const OpRow rearrange_ops[] = {
    {"cat",                "Tensors tensors, int dim=0", lower_cat},
    {"stack",              "Tensors tensors, int dim=0", lower_stack},
    {"constant_pad_nd",    PADDING ", Scalar value=0",   lower_pad, PAD_CONSTANT},
    {"reflection_pad1d",   PADDING,                      lower_pad, PAD_REFLECT},
    {"reflection_pad2d",   PADDING,                      lower_pad, PAD_REFLECT},
    {"reflection_pad3d",   PADDING,                      lower_pad, PAD_REFLECT},
    {"replication_pad1d",  PADDING,                      lower_pad, PAD_REPLICATE},
    {"replication_pad2d",  PADDING,                      lower_pad, PAD_REPLICATE},
    {"replication_pad3d",  PADDING,                      lower_pad, PAD_REPLICATE},
    {"slice_scatter",      "Tensor self, Tensor src, int dim=0, int? start=None, int? end=None, int step=1", lower_slice_scatter},
    {"select_scatter",     "Tensor self, Tensor src, int dim, int index", lower_select_scatter},
    {"as_strided_scatter", "Tensor self, Tensor src, ints size, ints stride, int? storage_offset=None", lower_view_scatter, 0, "as_strided"},
    {"diagonal_scatter",   "Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1",             lower_view_scatter, 0, "diagonal"},
    {"flip",               "Tensor self, ints dims",      lower_flip},
    {"prims.rev",          "Tensor self, ints dims",      lower_flip},
    {"repeat",             "Tensor self, ints repeats",   lower_repeat},
    {"roll",               "Tensor self, ints shifts, ints dims=[]", lower_roll},
    {"triu",               "Tensor self, int diagonal=0", lower_triangle, 1},
    {"tril",               "Tensor self, int diagonal=0", lower_triangle, -1},
    {0},
};
// clang-format on
