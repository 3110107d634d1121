// PyTorch prints max pooling's backward pass as a scatter. Its indices stay inside their windows,
// so each element can ask the few windows that cover it, with no atomics and no pass to clear it.
#include "passes/lower/ops/window.h"

#include <string.h>

typedef struct {
    Pooling pooling;
    Expr *size[MOST_SIDES], *covers[MOST_SIDES]; // a window's taps, and the windows over an element
    Tensor *taps;                                // the offsets, once checked
    Tensor indices;
} Windows;

// An offset outside its window, or on padding, would be found by no element.
static Tensor *checked_taps(Lowering *lowering, const Windows *w, const Tensor *offsets) {
    Context *cx = lowering->cx;
    const Pooling *p = &w->pooling;
    Loop loop = loop_over(lowering, offsets->rank, offsets->size);
    Expr *zero = index_const(cx, 0), *tap[MOST_SIDES];
    Expr *offset = expr_cast(cx, DT_INDEX, loop_read(&loop, offsets));
    Expr *count = index_product(cx, w->size, p->count);
    unflatten_index(cx, p->count, w->size, index_within(cx, offset, count), tap);
    offset = index_checked(cx, offset, zero, count, lowering->node);
    for (int i = 0, d = p->first; i < p->count; i++, d++) {
        Expr *point = window_point(cx, &p->side[i], loop.at[d], tap[i]);
        Expr *checked = index_checked(cx, point, zero, p->in[d], lowering->node);
        offset = index_add(cx, offset, index_sub(cx, checked, point));
    }
    // Stored rather than defined, so that inlining does not repeat the checks for every element.
    Tensor *taps = tensor_allocate(lowering, offsets->dtype, offsets->rank, offsets->size,
                                   tensor_order(cx, offsets));
    loop_store_at(&loop, taps, loop.at, expr_cast(cx, taps->dtype, offset));
    return taps;
}

void remember_windows(Lowering *lowering, const Pooling *p, const Tensor *offsets,
                      const Tensor *indices) {
    Context *cx = lowering->cx;
    Windows *w = NEW(cx, Windows);
    *w = (Windows){*p, .indices = *indices};
    for (int i = 0; i < p->count; i++) {
        const Side *s = &p->side[i];
        if (!is_int(s->dilation, 1) || !is_const(s->size) || !is_const(s->stride) ||
            s->stride->value.i < 1 || s->size->value.i > MOST_UNROLLED)
            return;
        w->size[i] = s->size;
        w->covers[i] = cover_count(cx, s);
    }
    int64_t covers = index_product(cx, w->covers, p->count)->value.i;
    // Along a row of a plane, windows that overlap are read element by element: atomics cost less.
    bool gathers = is_int(offsets->stride[p->first - 1], 1) || lowering->plan->is_deterministic;
    if (covers > (gathers ? MOST_UNROLLED : 1) || !is_integer(offsets->dtype) ||
        tensor_is_empty(cx, offsets))
        return;
    memcpy(w->pooling.in, offsets->size, (size_t)p->first * sizeof(Expr *));
    w->taps = checked_taps(lowering, w, offsets);
    map_put(cx, &lowering->windows, indices->storage->buffer, w);
}

// The rows of a matrix as planes: the last dimensions of `size` divide a row, and the others count.
static Tensor as_planes(Context *cx, const Tensor *matrix, const Pooling *p, Expr *const *size) {
    Tensor planes = *matrix;
    Expr *stride = matrix->stride[1];
    planes.rank = p->first + p->count;
    for (int d = planes.rank - 1; d >= 0; d--) {
        planes.size[d] = size[d];
        planes.stride[d] = stride;
        stride = d == p->first ? matrix->stride[0] : index_mul(cx, stride, size[d]);
    }
    return planes;
}

static bool has_planes(Context *cx, const Tensor *matrix, const Pooling *p, Expr *const *size) {
    return decide_equal(cx, matrix->size[0], index_product(cx, size, p->first)) &&
           decide_equal(cx, matrix->size[1], index_product(cx, size + p->first, p->count));
}

// The windows whose indices `index` holds, as they were made or in a copy with another layout.
static const Windows *windows_of(Lowering *lowering, const Tensor *index) {
    Context *cx = lowering->cx;
    const Windows *w = map_get(&lowering->windows, index->storage->buffer);
    const Kernel *kernel = w ? NULL : recent_definition(lowering, index->storage->buffer);
    const Store *copy = kernel ? kernel->stores.items : NULL;
    if (copy && copy->value->op == OP_LOAD)
        w = map_get(&lowering->windows, copy->value->buffer);
    if (!w || !has_planes(cx, index, &w->pooling, w->indices.size))
        return NULL;
    Tensor planes = as_planes(cx, index, &w->pooling, w->indices.size);
    Loop loop = loop_over(lowering, planes.rank, planes.size);
    Expr *read = tensor_offset(cx, &planes, loop.at),
         *made = tensor_offset(cx, &w->indices, loop.at);
    return (copy ? read == copy->offset && copy->value->args[0] == made : read == made) ? w : NULL;
}

Tensor *add_from_windows(Lowering *lowering, const Tensor *self, const Tensor *index,
                         const Tensor *source) {
    Context *cx = lowering->cx;
    const Windows *w = lowering->windows.count && self->rank == 2 && is_float(self->dtype)
                           ? windows_of(lowering, index)
                           : NULL;
    if (!w || !has_planes(cx, self, &w->pooling, w->pooling.in))
        return NULL;
    const Pooling *p = &w->pooling;
    Tensor base = as_planes(cx, self, p, p->in), terms = as_planes(cx, source, p, w->indices.size);
    Loop loop = loop_over(lowering, base.rank, base.size), window = loop;
    Expr *sum = expr_cast(cx, compute_type(self->dtype), loop_read(&loop, &base));
    for (int64_t t = index_product(cx, w->covers, p->count)->value.i - 1; t >= 0; t--) {
        Expr *back[MOST_SIDES], *tap[MOST_SIDES], *hit = expr_bool(cx, true);
        unflatten_index(cx, p->count, w->covers, index_const(cx, t), back);
        for (int i = 0, d = p->first; i < p->count; i++, d++) {
            Cover cover = cover_of(cx, &p->side[i], loop.at[d], back[i]);
            window.at[d] = cover.window;
            tap[i] = cover.tap;
            hit = expr_binary(cx, OP_AND, hit, cover.holds);
        }
        Expr *inside = hit;
        Expr *term =
            expr_cast(cx, sum->dtype, tensor_read_predicated(cx, &terms, window.at, &inside));
        Expr *winner =
            expr_cast(cx, DT_INDEX, tensor_read_predicated(cx, w->taps, window.at, &hit));
        hit = expr_binary(cx, OP_AND, hit,
                          index_equal(cx, winner, flatten_index(cx, p->count, w->size, tap)));
        sum = expr_select(cx, hit, expr_binary(cx, OP_ADD, sum, term), sum);
    }
    Tensor *result = loop_store(&loop, expr_cast(cx, self->dtype, sum), NULL);
    result->rank = self->rank;
    memcpy(result->size, self->size, sizeof result->size);
    dense_strides(cx, result->rank, result->size, NULL, result->stride);
    return result;
}
