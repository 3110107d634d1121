// Reads at indices that come from data. Each is checked, and one out of range is never followed.
#include "passes/lower/ops/indirect.h"

// The first node to check an index answers for it, as in eager. So the layers of a model that all
// write at one position have equal kernels, which are compiled once.
static Expr *checked_once(Lowering *lowering, Expr *index, Expr *least, Expr *limit) {
    Context *cx = lowering->cx;
    const Expr *key = index_checked(cx, index, least, limit, 0);
    if (!map_get(&lowering->checks, key))
        map_put(cx, &lowering->checks, key, index_checked(cx, index, least, limit, lowering->node));
    return map_get(&lowering->checks, key);
}

Expr *data_position(const Call *call, Expr *value, Expr *size, IndexRule rule) {
    Context *cx = call->cx;
    Expr *zero = index_const(cx, 0), *index = expr_cast(cx, DT_INDEX, value);
    if (rule != INDEX_CLAMPED)
        index = checked_once(call->lowering, index,
                             rule == INDEX_WRAPS ? index_scale(cx, size, -1) : zero, size);
    if (rule != INDEX_STRICT)
        index = expr_select(cx, index_less(cx, index, zero), index_add(cx, index, size), index);
    return rule == INDEX_CLAMPED
               ? index_min(cx, index_max(cx, index, zero), index_offset(cx, size, -1))
               : index;
}

bool is_mask_type(DType dtype) {
    return dtype == DT_BOOL || dtype == DT_U8;
}

void require_index_type(const Call *call, const Tensor *index) {
    if (index->dtype != DT_I64 && index->dtype != DT_I32)
        fail(call->cx, FAIL_GRAPH, "indices must be i64 or i32, but this is %s; convert it first",
             tensor_text(call->cx, index));
}

static void require_target(Context *cx, const Tensor *self, int dim, const Tensor *index) {
    if (decide_equal(cx, self->size[dim], index_const(cx, 0)) && !tensor_is_empty(cx, index))
        fail(cx, FAIL_GRAPH, "dimension %d of %s is empty, so every index is out of range", dim,
             tensor_text(cx, self));
}

void require_index_fits(const Call *call, const Tensor *index, const Tensor *other, int dim) {
    Context *cx = call->cx;
    require_index_type(call, index);
    bool fits = index->rank == other->rank;
    for (int d = 0; fits && d < index->rank; d++)
        fits = d == dim || !decide_less(cx, other->size[d], index->size[d]);
    if (!fits)
        fail(cx, FAIL_GRAPH,
             "the index %s does not fit %s; give it the same rank and no larger sizes",
             tensor_text(cx, index), tensor_text(cx, other));
    if (dim >= 0)
        require_target(cx, other, dim, index);
}

Indexing indexing_of(const Call *call, Tensor *self, ValueList indices, IndexRule rule) {
    Context *cx = call->cx;
    Indexing x = {.self = self, .rule = rule};
    Expr *shape[MAX_RANK];
    int first = -1, last = -1, indexed = 0;
    if (indices.count > self->rank)
        fail(cx, FAIL_GRAPH, "there are more indices than %s has dimensions",
             tensor_text(cx, self));
    for (int d = 0; d < indices.count; d++) {
        Tensor *index = x.index[d] = indices.items[d].tensor;
        if (!index && indices.items[d].kind != VALUE_NONE)
            fail(cx, FAIL_GRAPH, "an index is a tensor or None, but this is %s",
                 value_text(cx, indices.items[d]));
        if (!index)
            continue;
        if (is_mask_type(index->dtype))
            fail(cx, FAIL_UNSUPPORTED,
                 "the number of elements that this mask picks depends on the data; use `where`");
        require_index_type(call, index);
        broadcast_with(cx, &x.count, shape, index);
        first = indexed++ ? first : d;
        last = d;
    }
    if (!indexed)
        fail(cx, FAIL_GRAPH, "no dimension is indexed; list at least one tensor");
    x.first = last - first + 1 == indexed ? first : 0;
    x.rank = self->rank - indexed + x.count;
    require_rank(cx, x.rank);
    for (int i = 0; i < x.count; i++)
        x.size[x.first + i] = shape[i];
    for (int d = 0, kept = 0; d < self->rank; d++) {
        if (x.index[d]) {
            x.index[d] = tensor_expand(cx, x.index[d], x.count, shape);
            require_target(cx, self, d, x.index[d]);
            continue;
        }
        x.place[d] = kept < x.first ? kept : kept + x.count;
        x.size[x.place[d]] = self->size[d];
        kept++;
    }
    return x;
}

ValueList index_along(Context *cx, int dim, Tensor *index) {
    ValueList list = {NEW_ARRAY(cx, Value, dim + 1), dim + 1, dim + 1};
    list.items[dim] = tensor_value(index);
    return list;
}

void indexing_locate(const Call *call, const Indexing *x, Expr *const *at, Expr **found) {
    for (int d = 0; d < x->self->rank; d++)
        found[d] = x->index[d]
                       ? data_position(call, tensor_read(call->cx, x->index[d], at + x->first),
                                       x->self->size[d], x->rule)
                       : at[x->place[d]];
}

// Eager orders the result as it would a pointwise op of self and the indices.
static const int *indexing_order(Context *cx, const Indexing *x) {
    Tensor *operands[MAX_RANK + 1];
    int count = 0;
    for (int d = -1; d < x->self->rank; d++) {
        if (d >= 0 && !x->index[d])
            continue;
        Tensor *operand = operands[count++] = NEW(cx, Tensor);
        operand->rank = x->rank;
        for (int r = 0; r < x->rank; r++) {
            bool spanned = d >= 0 && r >= x->first && r < x->first + x->count;
            operand->size[r] = x->size[r];
            operand->stride[r] = spanned ? x->index[d]->stride[r - x->first] : index_const(cx, 0);
        }
    }
    for (int d = 0; d < x->self->rank; d++)
        if (!x->index[d])
            operands[0]->stride[x->place[d]] = x->self->stride[d];
    return pointwise_order(cx, x->rank, x->size, operands, count);
}

static Expr *read_checked(Context *cx, const Tensor *self, Expr *const *at) {
    Expr *inside = expr_bool(cx, true);
    return tensor_read_predicated(cx, self, at, &inside);
}

static Tensor *read_indexed(const Call *call, const Indexing *x, const int *order) {
    Loop loop = loop_over(call->lowering, x->rank, x->size);
    Expr *at[MAX_RANK];
    indexing_locate(call, x, loop.at, at);
    return loop_store(&loop, read_checked(call->cx, x->self, at), order);
}

static Value lower_index(Call *call) {
    Indexing x =
        indexing_of(call, tensor_arg(call, "self"), arg(call, "indices").items, call->row->datum);
    Value result = tensor_value(read_indexed(call, &x, indexing_order(call->cx, &x)));
    if (!has_arg(call, "mask"))
        return result;
    Value hidden = CALL(call->lowering, "logical_not", arg(call, "mask"));
    return CALL(call->lowering, "masked_fill", result, hidden, arg(call, "fill"));
}

static Value lower_embedding(Call *call) {
    Tensor *weight = tensor_arg(call, "weight"), *indices = tensor_arg(call, "indices");
    if (weight->rank != 2)
        fail(call->cx, FAIL_GRAPH, "an embedding table has 2 dimensions, but this is %s",
             tensor_text(call->cx, weight));
    require_index_type(call, indices);
    Indexing x = indexing_of(call, weight, index_along(call->cx, 0, indices), INDEX_STRICT);
    return tensor_value(read_indexed(call, &x, NULL));
}

static Value lower_index_select(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *index = at_least_1d(cx, tensor_arg(call, "index"));
    require_index_type(call, index);
    if (index->rank > 1 || (!self->rank && !decide_equal(cx, index->size[0], index_const(cx, 1))))
        fail(cx, FAIL_GRAPH, "the index %s does not fit %s; give it one dimension",
             tensor_text(cx, index), tensor_text(cx, self));
    Indexing x =
        indexing_of(call, at_least_1d(cx, self),
                    index_along(cx, dim_arg(call, "dim", self->rank), index), INDEX_STRICT);
    Tensor *result = read_indexed(call, &x, NULL);
    result->rank = self->rank;
    return tensor_value(result);
}

static Value lower_gather(Call *call) {
    Context *cx = call->cx;
    Tensor *self = at_least_1d(cx, tensor_arg(call, "self")), *given = tensor_arg(call, "index");
    Tensor *index = at_least_1d(cx, given);
    int dim = dim_arg(call, "dim", self->rank);
    if (tensor_is_empty(cx, index))
        return tensor_value(
            tensor_allocate(call->lowering, self->dtype, given->rank, given->size, NULL));
    require_index_fits(call, index, self, dim);
    Loop loop = loop_over(call->lowering, index->rank, index->size), source = loop;
    source.at[dim] = data_position(call, loop_read(&loop, index), self->size[dim], INDEX_STRICT);
    Tensor *result = loop_store(&loop, read_checked(cx, self, source.at), NULL);
    result->rank = given->rank;
    return tensor_value(result);
}

// clang-format off
const OpRow indirect_ops[] = {
    {"index",                "Tensor self, List indices", lower_index, INDEX_WRAPS},
    {"_unsafe_index",        "Tensor self, List indices", lower_index, INDEX_WRAPS},
    {"_unsafe_masked_index", "Tensor self, Mask mask, List indices, Scalar fill", lower_index, INDEX_CLAMPED},
    {"embedding",            "Tensor weight, Tensor indices, int padding_idx=-1, bool scale_grad_by_freq=False, bool sparse=False", lower_embedding},
    {"index_select",         "Tensor self, int dim, Tensor index", lower_index_select},
    {"gather",               "Tensor self, int dim, Tensor index, *, bool sparse_grad=False", lower_gather},
    {0},
};
// clang-format on
