// Simplifies the bias of attention, once inlining has made it one expression. Zeros are dropped,
// the causal pattern becomes the library's flag, and any other is stored once for all the calls,
// batches and heads that it is the same for.
#include "ir/library.h"
#include "passes/fusion.h"

#include <math.h>

enum { BATCH, HEAD, QUERY, KEY, RANK };

// Over an axis for each dimension of the view; NULL where it is not one expression.
static Expr *value_of(Context *cx, const Kernel *definition, View bias) {
    Expr *offset = view_offset_at_axes(cx, bias);
    if (!definition || definition->stores.items->value->has & HAS_REDUCE ||
        !(definition->layout || definition->stores.items->offset == offset))
        return NULL;
    return read_definition(cx, definition, offset);
}

static bool is_causal(Context *cx, View bias, Expr *value) {
    DType dtype = value->dtype;
    Expr *hidden = expr_real(cx, dtype, -INFINITY), *seen = expr_int(cx, dtype, 0);
    Expr *is_future = index_less(cx, index_axis(cx, QUERY, bias.size[QUERY]),
                                 index_axis(cx, KEY, bias.size[KEY]));
    return value == expr_select(cx, is_future, hidden, seen);
}

// Without the batches and heads that `value` does not vary with.
static View shrunk(Context *cx, View bias, const Expr *value) {
    View view = view_copy(cx, bias);
    Expr *step = index_mul(cx, view.size[QUERY], view.stride[QUERY]);
    AxisSet unused = view_offset_at_axes(cx, bias)->axes & ~value->axes;
    if (is_int(view.size[QUERY], 1) || !(unused & (AXIS_BIT(BATCH) | AXIS_BIT(HEAD))))
        return view;
    view.buffer = NULL;
    view.offset = index_const(cx, 0);
    for (int d = HEAD; d >= BATCH; d--) {
        view.size[d] = value->axes & AXIS_BIT(d) ? view.size[d] : index_const(cx, 1);
        view.stride[d] = step;
        step = index_mul(cx, step, view.size[d]);
    }
    return view;
}

static Kernel *store_bias(Context *cx, Plan *plan, View *view, const Buffer *like, Expr *value) {
    view->buffer =
        plan_add_buffer(cx, plan, like->name, like->dtype,
                        index_mul(cx, view->size[BATCH], view->stride[BATCH]), like->node);
    return kernel_filling(cx, *view, value, like->node);
}

static bool same_sizes(View a, View b) {
    return a.size[QUERY] == b.size[QUERY] && a.size[KEY] == b.size[KEY];
}

void simplify_masks(Context *cx, Plan *plan) {
    Map definitions = {0}, writers = {0}, stored = {0}; // the last from a value to its View
    KernelList kernels = {0};
    bool has_changed = false;
    EACH (it, plan->kernels) {
        Routine *routine = (*it)->routine;
        EACH (store, (*it)->stores)
            map_put(cx, &definitions, store->buffer,
                    map_add(cx, &writers, store->buffer) && is_int(store->mask, 1) ? *it : NULL);
        View *bias =
            library_kind(*it) == LIBRARY_ATTENTION && routine->inputs.count > ATTENTION_BIAS
                ? &routine->inputs.items[ATTENTION_BIAS]
                : NULL;
        Expr *value = bias ? value_of(cx, map_get(&definitions, bias->buffer), *bias) : NULL;
        const View *known = value ? map_get(&stored, value) : NULL;
        if (value && (is_real(value, 0) || is_causal(cx, *bias, value))) {
            routine->inputs.count = ATTENTION_BIAS;
            if (!is_const(value))
                routine->attributes.items[ATTENTION_CAUSAL] = expr_bool(cx, true);
        } else if (known && same_sizes(*known, *bias)) {
            *bias = *known;
        } else if (value) {
            View view = shrunk(cx, *bias, value);
            if (!view.buffer)
                PUSH(cx, kernels, store_bias(cx, plan, &view, bias->buffer, value));
            *bias = view;
            // One that is kept whole may have heads that only its own call has.
            if (!(view_offset_at_axes(cx, view)->axes & ~value->axes & ~AXIS_BIT(QUERY) &
                  ~AXIS_BIT(KEY)))
                map_put(cx, &stored, value, bias);
        }
        has_changed |= value != NULL;
        PUSH(cx, kernels, *it);
    }
    plan->kernels = kernels;
    if (has_changed)
        remove_dead_stores(cx, plan);
}
