// Stores a bias of attention once for all the calls, batches and heads that it is the same for.
// Inlining has made it one expression.
#include "ir/axes.h"
#include "ir/routine.h"
#include "ir/uses.h"
#include "passes/passes.h"

enum { BATCH, HEAD, QUERY, KEY, RANK };

// The kernel whose one expression is all of the bias, and still holds at `step`; or NULL.
static const Kernel *definition_of(Context *cx, const Uses *uses, View bias, int step) {
    const Kernel *kernel = sole_writer(uses, bias.buffer);
    const Store *store = kernel ? kernel->stores.items : NULL;
    return store && store->mode == STORE_SET && is_int(store->mask, 1) &&
                   !(store->value->has & HAS_REDUCE) &&
                   (kernel->layout || store->offset == view_offset_at_axes(cx, bias)) &&
                   step < reads_last_until(cx, uses, kernel)
               ? kernel
               : NULL;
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

static Kernel *store_bias(Context *cx, Plan *plan, View *view, const Store *whole, Expr *value) {
    const Buffer *like = whole->buffer;
    view->buffer =
        plan_add_buffer(cx, plan, like->name, like->dtype,
                        index_mul(cx, view->size[BATCH], view->stride[BATCH]), whole->node);
    Kernel *kernel = kernel_filling(cx, *view, value, whole->node);
    kernel->stores.items->origin = whole->origin;
    return kernel;
}

static bool same_sizes(View a, View b) {
    return a.size[QUERY] == b.size[QUERY] && a.size[KEY] == b.size[KEY];
}

void share_biases(Context *cx, Plan *plan) {
    Uses uses = find_uses(cx, plan);
    Map stored = {0}; // a value -> the View that holds it
    KernelList kernels = {0};
    bool has_changed = false;
    EACH (it, plan->kernels) {
        View *bias = bias_of_call(*it);
        const Kernel *definition =
            bias ? definition_of(cx, &uses, *bias, (int)(it - plan->kernels.items)) : NULL;
        Expr *value =
            definition ? read_definition(cx, definition, view_offset_at_axes(cx, *bias)) : NULL;
        const View *known = value ? map_get(&stored, value) : NULL;
        if (known && same_sizes(*known, *bias)) {
            *bias = *known;
        } else if (value) {
            View view = shrunk(cx, *bias, value);
            if (!view.buffer)
                PUSH(cx, kernels, store_bias(cx, plan, &view, definition->stores.items, value));
            *bias = view;
            // One that is kept whole may have heads that only its own call has, or be overwritten.
            if (!view.buffer->is_mutated && !(view_offset_at_axes(cx, view)->axes & ~value->axes &
                                              ~AXIS_BIT(QUERY) & ~AXIS_BIT(KEY)))
                map_put(cx, &stored, value, bias);
        }
        has_changed |= value != NULL;
        PUSH(cx, kernels, *it);
    }
    plan->kernels = kernels;
    if (has_changed)
        remove_dead_stores(cx, plan);
}
