// The ops that write at indices that come from data. Where an element can find its one writer, it
// reads from there; the other writes are combined, or hold an election.
#include "ir/walk.h"
#include "passes/lower/ops/indirect.h"
#include "passes/lower/ops/window.h"
#include "passes/lower/ops/writes.h"

#include <string.h>

static Combining combining_of(const Call *call) {
    static const struct {
        const char *name;
        StoreMode mode;
    } modes[] = {{"sum", STORE_ADD},     {"add", STORE_ADD},  {"mean", STORE_ADD},
                 {"prod", STORE_MUL},    {"amax", STORE_MAX}, {"amin", STORE_MIN},
                 {"multiply", STORE_MUL}};
    const char *name = arg(call, "reduce").word;
    if (!name)
        return (Combining){bool_arg(call, "accumulate") ? STORE_ADD : call->row->datum};
    for (int i = 0; i < COUNT_OF(modes); i++)
        if (!strcmp(name, modes[i].name))
            return (Combining){modes[i].mode, !strcmp(name, "mean"),
                               has_arg(call, "include_self") && !bool_arg(call, "include_self")};
    fail(call->cx, FAIL_GRAPH, "'%s' is not a reduction; use sum, prod, mean, amax or amin", name);
}

static void require_same_type(const Call *call, const Tensor *self, const Tensor *source) {
    if (self->dtype != source->dtype)
        fail(call->cx, FAIL_GRAPH, "%s cannot be written into %s; convert it first",
             tensor_text(call->cx, source), tensor_text(call->cx, self));
}

static Expr *combine(Context *cx, StoreMode mode, Expr *old, Expr *value) {
    static const Op ops[] = {
        [STORE_ADD] = OP_ADD, [STORE_MUL] = OP_MUL, [STORE_MAX] = OP_MAX, [STORE_MIN] = OP_MIN};
    return mode == STORE_SET ? value : expr_binary(cx, ops[mode], old, value);
}

static Writes writes_along(const Call *call, const Tensor *self, int dim, const Tensor *index,
                           Value source) {
    Context *cx = call->cx;
    Writes writes = {loop_over(call->lowering, index->rank, index->size)};
    memcpy(writes.at, writes.loop.at, sizeof writes.at);
    writes.at[dim] =
        data_position(call, loop_read(&writes.loop, index), self->size[dim], INDEX_STRICT);
    writes.value = source.tensor ? tensor_read(cx, source.tensor, writes.loop.at)
                                 : expr_cast(cx, self->dtype, source.number);
    writes.mask = expr_bool(cx, true);
    return writes;
}

// No two of the writes are to one element.
static Tensor *with_patch(const Writes *writes, const Tensor *self, Tensor *result) {
    int patch = begin_patch(writes->loop.lowering);
    write_into(writes, result, writes->value, STORE_SET);
    end_patch(writes->loop.lowering, patch, self, result);
    return result;
}

// With one index for each row, every element has at most one writer and can look for it.
static Tensor *scatter_one_per_row(const Call *call, const Tensor *self, int dim,
                                   const Tensor *index, Value source, Combining how) {
    Context *cx = call->cx;
    Loop loop = loop_over(call->lowering, self->rank, self->size), row = loop;
    row.at[dim] = index_const(cx, 0);
    Expr *hit = expr_bool(cx, true), *old = loop_read(&loop, self);
    Expr *position = data_position(call, tensor_read_predicated(cx, index, row.at, &hit),
                                   self->size[dim], INDEX_STRICT);
    Expr *value = source.tensor ? tensor_read_predicated(cx, source.tensor, row.at, &hit)
                                : expr_cast(cx, self->dtype, source.number);
    hit = expr_binary(cx, OP_AND, hit, index_equal(cx, position, loop.at[dim]));
    value = combine(cx, how.skips_self ? STORE_SET : how.mode, old, value);
    return loop_store(&loop, expr_select(cx, hit, value, old), NULL);
}

static Tensor *scatter_along(const Call *call, const Tensor *self, int dim, const Tensor *index,
                             Value source, Combining how) {
    Context *cx = call->cx;
    if (tensor_is_empty(cx, index))
        return tensor_convert(call->lowering, self, self->dtype, NULL);
    require_index_fits(call, index, self, dim);
    if (source.tensor) {
        require_same_type(call, self, source.tensor);
        require_index_fits(call, index, source.tensor, -1);
    }
    bool only_adds = how.mode == STORE_ADD && !how.averages && !how.skips_self;
    Tensor *gathered = only_adds && source.tensor && dim == 1
                           ? add_from_windows(call->lowering, self, index, source.tensor)
                           : NULL;
    if (gathered)
        return gathered;
    Writes writes = writes_along(call, self, dim, index, source);
    if (is_int(index->size[dim], 1) && !how.averages) {
        Tensor *result = scatter_one_per_row(call, self, dim, index, source, how);
        return how.mode == STORE_SET ? with_patch(&writes, self, result) : result;
    }
    if (how.mode != STORE_SET || !(writes.value->axes & AXIS_BIT(dim)))
        return combine_writes(&writes, self, how, NULL);
    Tensor *winners = elect_writers(&writes, self, writes.loop.at[dim]);
    Loop loop = loop_over(call->lowering, self->rank, self->size), from = loop;
    from.at[dim] = expr_cast(cx, DT_INDEX, loop_read(&loop, winners));
    Expr *hit = expr_bool(cx, true),
         *value = tensor_read_predicated(cx, source.tensor, from.at, &hit);
    return loop_store(&loop, expr_select(cx, hit, value, loop_read(&loop, self)), NULL);
}

static Value with_rank_of_self(const Call *call, Tensor *result) {
    result->rank = tensor_arg(call, "self")->rank;
    return tensor_value(result);
}

static Value lower_scatter(Call *call) {
    Context *cx = call->cx;
    Tensor *self = at_least_1d(cx, tensor_arg(call, "self"));
    Value source = arg(call, "src");
    source = source.tensor ? tensor_value(at_least_1d(cx, source.tensor)) : source;
    return with_rank_of_self(call, scatter_along(call, self, dim_arg(call, "dim", self->rank),
                                                 at_least_1d(cx, tensor_arg(call, "index")), source,
                                                 combining_of(call)));
}

// Whether `e` grows by a constant `*step` along the axis, as `position + arange(n)` does.
static bool find_step(const Lowering *lowering, Expr *e, int slot, int64_t *step) {
    enum { LARGEST_STEP = 1 << 20 };
    int64_t a = 0, b = 0;
    bool found = !(e->axes & AXIS_BIT(slot));
    if (found || dtype_size(e->dtype) < 4 || !is_integer(e->dtype)) {
        *step = 0;
        return found;
    }
    Expr *stride = e->dtype == DT_INDEX ? index_stride(lowering->cx, e, slot) : NULL;
    if (stride) {
        found = is_const(stride);
        a = stride->value.i;
    } else if (e->op == OP_CAST) {
        found = find_step(lowering, e->args[0], slot, &a);
    } else if (e->op == OP_ADD) {
        found =
            find_step(lowering, e->args[0], slot, &a) && find_step(lowering, e->args[1], slot, &b);
        a += b;
    } else if (e->op == OP_LOAD && !(e->args[0]->has & HAS_WITHIN) &&
               find_step(lowering, e->args[0], slot, &b)) {
        const Kernel *kernel = recent_definition(lowering, e->buffer);
        const Store *store = kernel ? kernel->stores.items : NULL;
        found = store && store->offset->op == OP_AXIS &&
                find_step(lowering, store->value, store->offset->detail, &a);
        a *= b;
    }
    found &= a > -LARGEST_STEP && a < LARGEST_STEP;
    *step = found ? a : 0;
    return found;
}

// Where the only index steps evenly and does not reach round to its own start, the one write that
// can be to `place` follows from the first. Returns its number, or NULL.
static Expr *only_candidate(const Call *call, const Indexing *x, const Writes *writes, int dim,
                            Expr *place) {
    Context *cx = call->cx;
    AxisSet axes = kernel_axes(writes->loop.kernel);
    int slot = first_axis(axes);
    int64_t step;
    Expr *size = x->self->size[dim];
    if (slot == MAX_AXES || axes != AXIS_BIT(slot) ||
        !find_step(call->lowering, loop_read(&writes->loop, x->index[dim]), slot, &step) ||
        step <= 0 ||
        decide_less(cx, size, index_scale(cx, writes->loop.kernel->extent[slot], step)))
        return NULL;
    Expr *first = substitute_axis(cx, writes->at[0], slot, index_const(cx, 0));
    Expr *past = index_sub(cx, place, first);
    past =
        expr_select(cx, index_less(cx, past, index_const(cx, 0)), index_add(cx, past, size), past);
    return index_div(cx, past, index_const(cx, step));
}

// The writes of a put, less those that `winners`, if there was an election, rules out.
static Writes put_writes(const Call *call, const Indexing *x, const Tensor *values,
                         const Tensor *winners) {
    Context *cx = call->cx;
    Writes writes = {loop_over(call->lowering, x->rank, x->size), .mask = expr_bool(cx, true)};
    indexing_locate(call, x, writes.loop.at, writes.at);
    writes.value = loop_read(&writes.loop, values);
    if (!winners)
        return writes;
    Expr *indexed[MAX_RANK];
    for (int d = 0, count = 0; d < x->self->rank; d++)
        if (x->index[d])
            indexed[count++] = writes.at[d];
    Expr *winner = tensor_read_predicated(cx, winners, indexed, &writes.mask);
    Expr *own = flatten_index(cx, x->count, x->size + x->first, writes.loop.at + x->first);
    writes.mask =
        expr_binary(cx, OP_AND, writes.mask, index_equal(cx, expr_cast(cx, DT_INDEX, winner), own));
    return writes;
}

// The writes to one element differ only in the indexed dimensions, so only those hold an election.
static Tensor *put_elected(const Call *call, const Indexing *x, const Tensor *values,
                           const int *order) {
    Context *cx = call->cx;
    Expr *const *span = x->size + x->first, *at[MAX_RANK], *own[MAX_RANK];
    Writes writes = {loop_over(call->lowering, x->count, span), .mask = expr_bool(cx, true)};
    Loop loop = loop_over(call->lowering, x->self->rank, x->self->size);
    Tensor shape = {0}, *winners = NULL;
    int last = 0;
    for (int d = 0; d < x->self->rank; d++) {
        if (!x->index[d]) {
            at[x->place[d]] = loop.at[d];
            continue;
        }
        own[shape.rank] = loop.at[last = d];
        writes.at[shape.rank] =
            data_position(call, loop_read(&writes.loop, x->index[d]), x->self->size[d], x->rule);
        shape.size[shape.rank++] = x->self->size[d];
    }
    Expr *count = index_product(cx, span, x->count), *winner = index_const(cx, 0);
    Expr *hit = expr_bool(cx, true);
    if (is_int(count, 1)) {
        for (int d = 0; d < shape.rank; d++)
            hit = expr_binary(cx, OP_AND, hit, index_equal(cx, writes.at[d], own[d]));
    } else if (shape.rank == 1 && (winner = only_candidate(call, x, &writes, last, own[0]))) {
        unflatten_index(cx, x->count, span, index_within(cx, winner, count), at + x->first);
        Expr *named = tensor_read(cx, x->index[last], at + x->first);
        hit = expr_binary(
            cx, OP_AND, index_in_range(cx, winner, count),
            index_equal(cx, data_position(call, named, shape.size[0], x->rule), own[0]));
    } else {
        winners = elect_writers(&writes, &shape, flatten_index(cx, x->count, span, writes.loop.at));
        winner = expr_cast(cx, DT_INDEX, tensor_read(cx, winners, own));
        hit = index_in_range(cx, winner, count);
    }
    unflatten_index(cx, x->count, span, index_within(cx, winner, count), at + x->first);
    Expr *value = expr_select(cx, hit, tensor_read(cx, values, at), loop_read(&loop, x->self));
    Writes kept = put_writes(call, x, values, winners);
    return with_patch(&kept, x->self, loop_store(&loop, value, order));
}

// Leading sizes of 1 need not have a dimension to broadcast to.
static Tensor *expand_values(const Call *call, Tensor *values, int rank, Expr *const *size) {
    while (values->rank > rank && is_int(values->size[0], 1))
        values = CALL(call->lowering, "squeeze", tensor_value(values),
                      number_value(index_const(call->cx, 0)))
                     .tensor;
    return tensor_expand(call->cx, values, rank, size);
}

static Tensor *put(const Call *call, const Indexing *x, Tensor *values, const int *order) {
    Context *cx = call->cx;
    Combining how = combining_of(call);
    require_same_type(call, x->self, values);
    values = expand_values(call, values, x->rank, x->size);
    if (tensor_is_empty(cx, values))
        return tensor_convert(call->lowering, x->self, x->self->dtype, order);
    if (how.mode == STORE_SET)
        return put_elected(call, x, values, order);
    Writes writes = put_writes(call, x, values, NULL);
    if (has_arg(call, "mask"))
        writes.mask = expr_cast(cx, DT_BOOL, loop_read(&writes.loop, tensor_arg(call, "mask")));
    return combine_writes(&writes, x->self, how, order);
}

// How many entries of the flattened mask are true up to each. In all there must be `picks`.
static Tensor *count_picks(const Call *call, const Tensor *mask, Expr *picks) {
    Context *cx = call->cx;
    Lowering *lowering = call->lowering;
    if (lowering->node >= 0)
        map_put(cx, &lowering->plan->check_messages,
                &lowering->plan->graph->nodes.items[lowering->node],
                format(cx,
                       "needs a mask with exactly %s true entries, one for each value, so a random "
                       "mask will not do; give one with --inputs. The true entries here number",
                       expr_text(cx, picks)));
    Value bits = tensor_value(tensor_convert(lowering, mask, DT_BOOL, NULL));
    return CALL(lowering, "cumsum", CALL(lowering, "flatten", bits),
                number_value(index_const(cx, 0)))
        .tensor;
}

// Which of the values goes to `position` of the flattened mask, if that is true.
static Expr *picked_entry(const Call *call, const Tensor *counts, Expr *position, Expr *picks) {
    Context *cx = call->cx;
    Expr *last = index_offset(cx, counts->size[0], -1);
    Expr *total = index_checked(cx, expr_cast(cx, DT_INDEX, tensor_read(cx, counts, &last)), picks,
                                index_offset(cx, picks, 1), call->lowering->node);
    Expr *count = index_min(cx, expr_cast(cx, DT_INDEX, tensor_read(cx, counts, &position)), total);
    return index_max(cx, index_offset(cx, index_min(cx, count, picks), -1), index_const(cx, 0));
}

// self[..., mask] = values, where the mask covers dimensions from `first`.
static Value put_under_mask(const Call *call, const Tensor *mask, int first) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *values = tensor_arg(call, "values");
    int after = self->rank - first - mask->rank;
    bool fits = after >= 0;
    for (int d = 0; fits && d < mask->rank; d++)
        fits = decide_equal(cx, mask->size[d], self->size[first + d]);
    if (!fits)
        fail(cx, FAIL_GRAPH, "the mask %s does not match %s from dimension %d on",
             tensor_text(cx, mask), tensor_text(cx, self), first);
    require_same_type(call, self, values);
    Expr *picks =
        values->rank > after ? values->size[values->rank - 1 - after] : index_const(cx, 1);
    bool is_shared = decide_equal(cx, picks, index_const(cx, 1));
    Tensor *counts = is_shared ? NULL : count_picks(call, mask, picks);
    if (counts && (tensor_is_empty(cx, mask) || tensor_is_empty(cx, values)))
        fail(cx, FAIL_UNSUPPORTED, "this mask or its values are empty; drop the op");
    Loop loop = loop_over(call->lowering, self->rank, self->size);
    Expr *size[MAX_RANK + 1], *at[MAX_RANK + 1];
    int rank = first + 1 + after;
    for (int r = 0; r < rank; r++) {
        int d = r < first ? r : r - 1 + mask->rank;
        size[r] = r == first ? index_const(cx, 1) : self->size[d];
        at[r] = r == first ? index_const(cx, 0) : loop.at[d];
    }
    if (counts) {
        size[first] = picks;
        at[first] = picked_entry(call, counts,
                                 flatten_index(cx, mask->rank, mask->size, loop.at + first), picks);
    }
    Expr *old = loop_read(&loop, self);
    Expr *value = tensor_read(cx, expand_values(call, values, rank, size), at);
    Expr *hit = expr_cast(cx, DT_BOOL, tensor_read(cx, mask, loop.at + first));
    value = expr_select(cx, hit, combine(cx, combining_of(call).mode, old, value), old);
    return tensor_value(loop_store(&loop, value, tensor_order(cx, self)));
}

static Value lower_index_put(Call *call) {
    Tensor *self = tensor_arg(call, "self");
    ValueList indices = arg(call, "indices").items;
    int count = 0, last = 0;
    for (int d = 0; d < indices.count; d++)
        if (indices.items[d].kind != VALUE_NONE)
            count++, last = d;
    Tensor *only = count == 1 ? indices.items[last].tensor : NULL;
    bool masked = has_arg(call, "mask");
    if (only && is_mask_type(only->dtype) && !masked)
        return put_under_mask(call, only, last);
    if (masked && tensor_is_empty(call->cx, self))
        return CALL(call->lowering, "clone", arg(call, "self"));
    Indexing x = indexing_of(call, self, indices, masked ? INDEX_CLAMPED : INDEX_WRAPS);
    return tensor_value(put(call, &x, tensor_arg(call, "values"), tensor_order(call->cx, self)));
}

// index_add, index_copy, index_fill and index_reduce.
static Value lower_put_along(Call *call) {
    Context *cx = call->cx;
    Lowering *lowering = call->lowering;
    Tensor *self = at_least_1d(cx, tensor_arg(call, "self"));
    Tensor *index = at_least_1d(cx, tensor_arg(call, "index"));
    require_index_type(call, index);
    if (index->rank > 1)
        fail(cx, FAIL_GRAPH, "the index must have one dimension, but this is %s; flatten it",
             tensor_text(cx, index));
    bool fills = has_arg(call, "value");
    Indexing x = indexing_of(call, self, index_along(cx, dim_arg(call, "dim", self->rank), index),
                             fills ? INDEX_WRAPS : INDEX_STRICT);
    if (fills) {
        Tensor *value = tensor_of_scalar(call, arg(call, "value"), self->dtype);
        return with_rank_of_self(call, put(call, &x, value, tensor_order(cx, self)));
    }
    Tensor *source = at_least_1d(cx, tensor_arg(call, "source")), shape = {.rank = x.rank};
    memcpy(shape.size, x.size, sizeof shape.size);
    if (!same_sizes(cx, source, &shape))
        fail(cx, FAIL_GRAPH, "the source must have the shape %s, but this is %s",
             sizes_text(cx, x.size, x.rank), tensor_text(cx, source));
    if (has_arg(call, "alpha")) {
        Loop loop = loop_over(lowering, source->rank, source->size);
        Expr *alpha = expr_cast(cx, source->dtype, number_arg(call, "alpha"));
        source = loop_store(&loop, expr_binary(cx, OP_MUL, loop_read(&loop, source), alpha), NULL);
    }
    return with_rank_of_self(call, put(call, &x, source, NULL));
}

#define ALONG "Tensor self, int dim, Tensor index, "
#define PUT "Tensor self, List indices, Tensor values, bool accumulate=False"

// clang-format off
const OpRow scatter_ops[] = {
    {"scatter",           ALONG "Any src, *, word? reduce=None",  lower_scatter, STORE_SET},
    {"scatter_add",       ALONG "Tensor src",                     lower_scatter, STORE_ADD},
    {"scatter_reduce",    ALONG "Tensor src, word reduce, *, bool include_self=True", lower_scatter},
    {"index_put",         PUT,                                    lower_index_put, STORE_SET},
    {"_unsafe_index_put", PUT,                                    lower_index_put, STORE_SET},
    {"_index_put_impl",   PUT ", bool unsafe=False",              lower_index_put, STORE_SET},
    {"_unsafe_masked_index_put_accumulate", "Tensor self, Mask mask, List indices, Tensor values", lower_index_put, STORE_ADD},
    {"index_add",         ALONG "Tensor source, *, Scalar? alpha=None", lower_put_along, STORE_ADD},
    {"index_copy",        ALONG "Tensor source",                  lower_put_along, STORE_SET},
    {"index_fill",        ALONG "Any value",                      lower_put_along, STORE_SET},
    {"index_reduce",      ALONG "Tensor source, word reduce, *, bool include_self=True", lower_put_along},
    {0},
};
// clang-format on
