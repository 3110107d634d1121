// Strides, broadcasting, and the loops that make new tensors.
#include "passes/lower/tensor.h"

#include <string.h>

static _Noreturn void refuse_mixed_types(Context *cx) {
    fail(cx, FAIL_UNSUPPORTED,
         "memory that is viewed as two dtypes cannot be mutated; clone one of the views");
}

void require_current(Context *cx, const Storage *storage) {
    for (; storage->original; storage = storage->original)
        if (storage->original->buffer != storage->copied)
            refuse_mixed_types(cx);
}

Tensor *tensor_copy_view(Context *cx, const Tensor *tensor) {
    return arena_copy(cx, tensor, 1, sizeof *tensor);
}

View tensor_view(const Tensor *tensor) {
    return (View){tensor->storage->buffer, tensor->rank, (Expr **)tensor->size,
                  (Expr **)tensor->stride, tensor->offset};
}

Expr *tensor_elements(Context *cx, const Tensor *tensor) {
    return index_product(cx, tensor->size, tensor->rank);
}

bool tensor_is_empty(Context *cx, const Tensor *tensor) {
    return decide_equal(cx, tensor_elements(cx, tensor), index_const(cx, 0));
}

Expr *tensor_span(Context *cx, const Tensor *tensor) {
    if (tensor_is_empty(cx, tensor))
        return index_const(cx, 0);
    Expr *span = index_const(cx, 1);
    for (int d = 0; d < tensor->rank; d++)
        span = index_add(cx, span,
                         index_mul(cx, index_offset(cx, tensor->size[d], -1), tensor->stride[d]));
    return span;
}

static Expr *view_offset(Context *cx, View view, Expr *const *at) {
    Expr *terms[MAX_RANK + 1] = {view.offset};
    int64_t ones[MAX_RANK + 1] = {1};
    for (int d = 0; d < view.rank; d++) {
        terms[d + 1] = index_mul(cx, at[d], view.stride[d]);
        ones[d + 1] = 1;
    }
    return index_sum(cx, 0, ones, terms, view.rank + 1);
}

Expr *tensor_offset(Context *cx, const Tensor *tensor, Expr *const *at) {
    return view_offset(cx, tensor_view(tensor), at);
}

// Both as they were when the buffer was made, whatever is mutated later.
typedef struct Gapped {
    const Buffer *buffer;
    Tensor view, source;
} Gapped;

static bool same_view(const Tensor *a, const Tensor *b) {
    size_t bytes = (size_t)a->rank * sizeof(Expr *);
    return a->rank == b->rank && a->offset == b->offset && !memcmp(a->size, b->size, bytes) &&
           !memcmp(a->stride, b->stride, bytes);
}

Expr *tensor_read(Context *cx, const Tensor *tensor, Expr *const *at) {
    require_current(cx, tensor->storage);
    const Gapped *gapped = tensor->storage->gapped;
    if (gapped && gapped->buffer == tensor->storage->buffer && same_view(tensor, &gapped->view))
        return expr_cast(cx, tensor->dtype, tensor_read(cx, &gapped->source, at));
    return expr_load(cx, tensor->storage->buffer, tensor_offset(cx, tensor, at));
}

Expr *tensor_read_predicated(Context *cx, const Tensor *tensor, Expr *const *at, Expr **inside) {
    if (tensor_is_empty(cx, tensor)) {
        *inside = expr_bool(cx, false);
        return expr_int(cx, tensor->dtype, 0);
    }
    Expr *predicated[MAX_RANK];
    for (int d = 0; d < tensor->rank; d++) {
        *inside = expr_binary(cx, OP_AND, *inside, index_in_range(cx, at[d], tensor->size[d]));
        predicated[d] = index_within(cx, at[d], tensor->size[d]);
    }
    return tensor_read(cx, tensor, predicated);
}

bool same_sizes(Context *cx, const Tensor *a, const Tensor *b) {
    bool same = a->rank == b->rank;
    for (int d = 0; same && d < a->rank; d++)
        same = decide_equal(cx, a->size[d], b->size[d]);
    return same;
}

Tensor *at_least_1d(Context *cx, const Tensor *tensor) {
    Tensor *result = tensor_copy_view(cx, tensor);
    if (result->rank == 0) {
        result->rank = 1;
        result->size[0] = result->stride[0] = index_const(cx, 1);
    }
    return result;
}

const char *tensor_text(Context *cx, const Tensor *tensor) {
    return format(cx, "%s%s", dtype_name(tensor->dtype),
                  sizes_text(cx, tensor->size, tensor->rank));
}

void require_rank(Context *cx, int rank) {
    if (rank > MAX_RANK)
        fail(cx, FAIL_UNSUPPORTED, "this tensor has over %d dimensions; flatten some", MAX_RANK);
}

// The stride of `operand` along dimension `d` of a result that it broadcasts to.
static int64_t broadcast_stride(Context *cx, const Tensor *operand, int rank, Expr *const *size,
                                int d) {
    int own = d - (rank - operand->rank);
    if (own < 0 || (is_int(operand->size[own], 1) && !is_int(size[d], 1)))
        return 0;
    return typical_of(cx, operand->stride[own]);
}

// Positive where dimension `a` should be slower than `b`; zero where no operand says.
static int compare_dimensions(Context *cx, int rank, Expr *const *size, Tensor *const *operands,
                              int count, int a, int b) {
    for (int i = 0; i < count; i++) {
        int64_t first = broadcast_stride(cx, operands[i], rank, size, a);
        int64_t second = broadcast_stride(cx, operands[i], rank, size, b);
        if (first == 0 || second == 0)
            continue;
        if (first != second)
            return first > second ? 1 : -1;
        if (typical_of(cx, size[a]) > typical_of(cx, size[b]))
            return 1;
    }
    return 0;
}

int *pointwise_order(Context *cx, int rank, Expr *const *size, Tensor *const *operands, int count) {
    int *order = NEW_ARRAY(cx, int, rank + 1);
    for (int i = 0; i < rank; i++) {
        order[i] = rank - 1 - i;
        for (int moving = i, j = i - 1; j >= 0; j--) {
            int verdict =
                compare_dimensions(cx, rank, size, operands, count, order[j], order[moving]);
            if (verdict < 0)
                break;
            if (verdict == 0)
                continue;
            int slower = order[j];
            order[j] = order[moving];
            order[moving] = slower;
            moving = j;
        }
    }
    return order;
}

int *tensor_order(Context *cx, const Tensor *tensor) {
    return pointwise_order(cx, tensor->rank, tensor->size, (Tensor *[]){(Tensor *)tensor}, 1);
}

const int *suggested_order(Context *cx, const Tensor *tensor) {
    const int *order = channels_last_order(tensor->rank);
    int64_t channel = order ? typical_of(cx, tensor->stride[1]) : 0, reach = 0;
    for (int i = 0; channel && i < tensor->rank; i++) {
        int64_t size = typical_of(cx, tensor->size[order[i]]);
        int64_t stride = typical_of(cx, tensor->stride[order[i]]);
        // A shape of [N, 1, 1, 1] fits both orders, and counts as row-major.
        if (size == 0 || stride < reach || (order[i] == 0 && reach == channel) ||
            __builtin_mul_overflow(stride, size, &reach))
            return NULL;
    }
    return channel ? order : NULL;
}

bool tensor_is_dense(Context *cx, const Tensor *tensor) {
    Expr *stride[MAX_RANK];
    dense_strides(cx, tensor->rank, tensor->size, tensor_order(cx, tensor), stride);
    for (int d = 0; d < tensor->rank; d++)
        if (!is_int(tensor->size[d], 1) && !decide_equal(cx, stride[d], tensor->stride[d]))
            return false;
    return true;
}

static bool is_unit(Context *cx, Expr *size) {
    return decide_equal(cx, size, index_const(cx, 1));
}

void broadcast_with(Context *cx, int *rank, Expr **size, const Tensor *operand) {
    const char *before = NULL;
    int extra = MAX(operand->rank - *rank, 0);
    memmove(size + extra, size, (size_t)*rank * sizeof(Expr *));
    memcpy(size, operand->size, (size_t)extra * sizeof(Expr *));
    *rank += extra;
    for (int own = extra; own < operand->rank && !before; own++) {
        Expr **have = &size[own + *rank - operand->rank], *other = operand->size[own];
        if (is_int(other, 1) || (!is_int(*have, 1) && decide_equal(cx, *have, other)))
            continue;
        if (is_unit(cx, *have))
            *have = other;
        else if (!is_unit(cx, other))
            before = sizes_text(cx, size + extra, *rank - extra);
    }
    if (before)
        fail(cx, FAIL_GRAPH,
             "the shapes %s and %s do not broadcast; make each pair of sizes equal, or one of them "
             "1",
             before, sizes_text(cx, operand->size, operand->rank));
}

Tensor *tensor_expand(Context *cx, const Tensor *tensor, int rank, Expr *const *size) {
    require_rank(cx, rank);
    Tensor *result = tensor_copy_view(cx, tensor);
    result->rank = rank;
    bool fits = rank >= tensor->rank;
    for (int d = rank - 1; d >= 0 && fits; d--) {
        int own = d - (rank - tensor->rank);
        bool kept =
            own >= 0 &&
            (tensor->size[own] == size[d] ||
             (!is_int(tensor->size[own], 1) && decide_equal(cx, tensor->size[own], size[d])));
        fits = kept || own < 0 || is_unit(cx, tensor->size[own]);
        result->size[d] = size[d];
        result->stride[d] = kept ? tensor->stride[own] : index_const(cx, 0);
    }
    if (!fits)
        fail(cx, FAIL_GRAPH, "the shape %s does not broadcast to %s; only sizes of 1 can grow",
             sizes_text(cx, tensor->size, tensor->rank), sizes_text(cx, size, rank));
    return result;
}

Expr *flatten_index(Context *cx, int rank, Expr *const *size, Expr *const *at) {
    Expr *flat = index_const(cx, 0);
    for (int d = 0; d < rank; d++)
        flat = index_add(cx, index_mul(cx, flat, size[d]), at[d]);
    return flat;
}

void unflatten_index(Context *cx, int rank, Expr *const *size, Expr *flat, Expr **at) {
    for (int d = rank - 1; d >= 0; d--) {
        bool whole = d == 0 || is_int(size[d], 0);
        at[d] = whole ? flat : index_mod(cx, flat, size[d]);
        flat = whole ? flat : index_div(cx, flat, size[d]);
    }
}

Loop loop_over(Lowering *lowering, int rank, Expr *const *size) {
    Context *cx = lowering->cx;
    require_rank(cx, rank);
    Loop loop = {.lowering = lowering, .kernel = NEW(cx, Kernel), .rank = rank};
    for (int d = 0; d < rank; d++) {
        if (decide_less(cx, size[d], index_const(cx, 0)))
            fail(cx, FAIL_GRAPH, "the shape %s has a negative size", sizes_text(cx, size, rank));
        loop.at[d] = kernel_add_axis(cx, loop.kernel, size[d]);
    }
    return loop;
}

Expr *loop_read(const Loop *loop, const Tensor *operand) {
    Context *cx = loop->lowering->cx;
    return tensor_read(cx, tensor_expand(cx, operand, loop->rank, loop->kernel->extent), loop->at);
}

Tensor *tensor_allocate(Lowering *lowering, DType dtype, int rank, Expr *const *size,
                        const int *order) {
    Context *cx = lowering->cx;
    require_rank(cx, rank);
    Tensor *tensor = NEW(cx, Tensor);
    *tensor = (Tensor){
        .storage = NEW(cx, Storage), .dtype = dtype, .rank = rank, .offset = index_const(cx, 0)};
    for (int d = 0; d < rank; d++)
        tensor->size[d] = size[d];
    dense_strides(cx, rank, size, order, tensor->stride);
    const char *name =
        lowering->node < 0 ? "result" : lowering->plan->graph->nodes.items[lowering->node].name;
    Expr *elements = tensor_is_empty(cx, tensor) ? index_const(cx, 0) : tensor_elements(cx, tensor);
    tensor->storage->buffer =
        plan_add_buffer(cx, lowering->plan, name, dtype, elements, lowering->node);
    return tensor;
}

static Kernel *add_store(const Loop *loop, View target, Expr *const *at, Expr *value) {
    Lowering *lowering = loop->lowering;
    Context *cx = lowering->cx;
    Kernel *kernel = kernel_copy(cx, loop->kernel);
    AxisSet domain = kernel_axes(kernel) & (AXIS_BIT(loop->rank) - 1);
    PUSH(cx, kernel->stores,
         (Store){.buffer = target.buffer,
                 .offset = view_offset(cx, target, at),
                 .value = value,
                 .mask = expr_bool(cx, true),
                 .domain = domain,
                 .node = lowering->node});
    kernel->stores.items->origin = origin_new(cx, lowering->node, kernel->stores.items);
    if (!decide_equal(cx, kernel_extent(cx, kernel, domain), index_const(cx, 0)))
        PUSH(cx, lowering->plan->kernels, kernel);
    return kernel;
}

Tensor *loop_store(const Loop *loop, Expr *value, const int *order) {
    Context *cx = loop->lowering->cx;
    Tensor *result =
        tensor_allocate(loop->lowering, value->dtype, loop->rank, loop->kernel->extent, order);
    Kernel *kernel = add_store(loop, tensor_view(result), loop->at, value);
    kernel->layout = NEW_ARRAY(cx, Expr *, MAX_AXES);
    memcpy(kernel->layout, result->stride, (size_t)loop->rank * sizeof(Expr *));
    return result;
}

Store *loop_store_at(const Loop *loop, const Tensor *target, Expr *const *at, Expr *value) {
    return add_store(loop, tensor_view(target), at, value)->stores.items;
}

const Kernel *recent_definition(const Lowering *lowering, const Buffer *buffer) {
    enum { LOOK_BACK = 200 };
    KernelList kernels = lowering->plan->kernels;
    for (int at = kernels.count - 1; at >= MAX(0, kernels.count - LOOK_BACK); at--)
        if (kernels.items[at]->layout && kernels.items[at]->stores.items->buffer == buffer)
            return kernels.items[at];
    return NULL;
}

Tensor *tensor_convert(Lowering *lowering, const Tensor *tensor, DType dtype, const int *order) {
    Loop loop = loop_over(lowering, tensor->rank, tensor->size);
    return loop_store(&loop, expr_cast(lowering->cx, dtype, loop_read(&loop, tensor)), order);
}

void store_into(Lowering *lowering, View target, const Tensor *source) {
    Expr *size[MAX_RANK];
    for (int d = 0; d < target.rank; d++)
        size[d] = is_int(target.stride[d], 0) && !is_int(target.size[d], 0)
                      ? index_const(lowering->cx, 1)
                      : target.size[d];
    Loop loop = loop_over(lowering, target.rank, size);
    Expr *value = tensor_read(lowering->cx, source, loop.at);
    add_store(&loop, target, loop.at, expr_cast(lowering->cx, target.buffer->dtype, value));
}

int begin_patch(const Lowering *lowering) {
    return lowering->plan->kernels.count;
}

void end_patch(Lowering *lowering, int begun, const Tensor *base, const Tensor *result) {
    Context *cx = lowering->cx;
    KernelList *kernels = &lowering->plan->kernels;
    Patch patch = {base->storage->buffer};
    for (int at = begun; at < kernels->count; at++)
        PUSH(cx, patch.kernels, kernels->items[at]);
    kernels->count = begun;
    Buffer *buffer = result->storage->buffer;
    bool same_layout = base->offset == result->offset && patch.base->elements == buffer->elements;
    for (int d = 0; d < base->rank; d++)
        same_layout &= is_int(base->size[d], 1) || base->stride[d] == result->stride[d];
    Kernel *whole = begun ? kernels->items[begun - 1] : NULL;
    if (same_layout && whole && whole->layout && whole->stores.items[0].buffer == buffer)
        whole->patch = CLONE(cx, patch);
}

bool tensor_is_nested(Context *cx, const Tensor *view) {
    const int *order = tensor_order(cx, view);
    Expr *reach = index_const(cx, 0);
    for (int i = 0; i < view->rank; i++) {
        int d = order[i];
        if (is_unit(cx, view->size[d]))
            continue;
        if (!decide_less(cx, reach, view->stride[d]))
            return false;
        reach = index_add(cx, reach,
                          index_mul(cx, index_offset(cx, view->size[d], -1), view->stride[d]));
    }
    return true;
}

// Finds the point of `view` that lies at `place` in its storage; returns whether there is one.
static Expr *locate(Context *cx, const Tensor *view, Expr *place, Expr **at) {
    if (!tensor_is_nested(cx, view))
        fail(cx, FAIL_GRAPH,
             "the elements of this view overlap, so it cannot be written; clone it first");
    const int *order = tensor_order(cx, view);
    Expr *zero = index_const(cx, 0);
    Expr *rest = index_sub(cx, place, view->offset), *inside = expr_bool(cx, true);
    for (int i = view->rank - 1; i >= 0; i--) {
        int d = order[i];
        at[d] = zero;
        if (is_unit(cx, view->size[d]))
            continue;
        Expr *digit = index_div(cx, rest, view->stride[d]);
        rest = index_mod(cx, rest, view->stride[d]);
        inside = expr_binary(cx, OP_AND, inside, index_in_range(cx, digit, view->size[d]));
        at[d] = index_within(cx, digit, view->size[d]);
    }
    return expr_binary(cx, OP_AND, inside, index_equal(cx, rest, zero));
}

Buffer *overwritten(Lowering *lowering, const Tensor *view, const Tensor *source) {
    Context *cx = lowering->cx;
    Buffer *old = view->storage->buffer;
    source = tensor_expand(cx, source, view->rank, view->size);
    if (tensor_is_empty(cx, view))
        return old;
    if (tensor_is_dense(cx, view) && decide_equal(cx, tensor_elements(cx, view), old->elements))
        return tensor_convert(lowering, source, view->dtype, tensor_order(cx, view))
            ->storage->buffer;
    Loop loop = loop_over(lowering, 1, &old->elements);
    Expr *at[MAX_RANK], *inside = locate(cx, view, loop.at[0], at);
    Expr *fresh = expr_cast(cx, view->dtype, tensor_read(cx, source, at));
    Tensor *result =
        loop_store(&loop, expr_select(cx, inside, fresh, expr_load(cx, old, loop.at[0])), NULL);
    Tensor *part = tensor_copy_view(cx, view);
    part->storage = result->storage;
    int patch = begin_patch(lowering);
    store_into(lowering, tensor_view(part), source);
    end_patch(lowering, patch, view, part);
    return result->storage->buffer;
}

Tensor *tensor_in_place_of(Lowering *lowering, const Tensor *like, const Tensor *source) {
    Context *cx = lowering->cx;
    source = tensor_expand(cx, source, like->rank, like->size);
    if (tensor_is_empty(cx, like) || tensor_is_dense(cx, like) || !tensor_is_nested(cx, like))
        return tensor_convert(lowering, source, like->dtype, tensor_order(cx, like));
    Tensor *result = tensor_copy_view(cx, like);
    result->storage = NEW(cx, Storage);
    result->storage->buffer = overwritten(lowering, like, source);
    Gapped *gapped = CLONE(cx, (Gapped){result->storage->buffer, *result, *source});
    gapped->source.storage =
        CLONE(cx, (Storage){source->storage->buffer, .gapped = source->storage->gapped});
    result->storage->gapped = gapped;
    return result;
}

void note_written(Context *cx, Tensor *view) {
    Storage *storage = view->storage;
    if (storage->original)
        refuse_mixed_types(cx);
    EACH (other, storage->written)
        if (same_view(*other, view))
            return;
    if (storage->input)
        PUSH(cx, storage->written, view);
}

void tensor_assign(Lowering *lowering, Tensor *target, const Tensor *source) {
    note_written(lowering->cx, target);
    target->storage->buffer = overwritten(lowering, target, source);
}
