// Strided views, and the kernels that define them.
#include "ir/axes.h"

void dense_strides(Context *cx, int rank, Expr *const *size, const int *order, Expr **stride) {
    Expr *step = index_const(cx, 1);
    for (int i = 0; i < rank; i++) {
        int d = order ? order[i] : rank - 1 - i;
        stride[d] = step;
        step = is_int(size[d], 0) ? step : index_mul(cx, step, size[d]);
    }
}

const int *channels_last_order(int rank) {
    static const int planes[] = {1, 3, 2, 0}, volumes[] = {1, 4, 3, 2, 0};
    return rank == 4 ? planes : rank == 5 ? volumes : NULL;
}

View view_copy(Context *cx, View like) {
    like.size = (Expr **)arena_copy(cx, (void *)like.size, (size_t)like.rank, sizeof(Expr *));
    like.stride = (Expr **)arena_copy(cx, (void *)like.stride, (size_t)like.rank, sizeof(Expr *));
    return like;
}

static Expr *view_offset(Context *cx, View view, Expr *const *at) {
    Expr *offset = view.offset;
    for (int d = 0; d < view.rank; d++)
        offset =
            index_add(cx, offset,
                      index_mul(cx, at ? at[d] : index_axis(cx, d, view.size[d]), view.stride[d]));
    return offset;
}

Expr *view_read(Context *cx, View view, Expr *const *at) {
    return expr_load(cx, view.buffer, view_offset(cx, view, at));
}

Expr *view_offset_at_axes(Context *cx, View view) {
    return view_offset(cx, view, NULL);
}

Kernel *kernel_filling(Context *cx, View view, Expr *value, int node) {
    Kernel *kernel = NEW(cx, Kernel);
    for (int d = 0; d < view.rank; d++)
        kernel_add_axis(cx, kernel, view.size[d]);
    PUSH(cx, kernel->stores,
         (Store){.buffer = view.buffer,
                 .offset = view_offset_at_axes(cx, view),
                 .value = value,
                 .mask = expr_bool(cx, true),
                 .domain = kernel_axes(kernel),
                 .node = node});
    kernel->stores.items->origin = origin_new(cx, -1, kernel->stores.items);
    return kernel;
}

Kernel *kernel_defining(Context *cx, View view, Expr *value, int node) {
    Kernel *kernel = kernel_filling(cx, view, value, node);
    kernel->layout = NEW_ARRAY(cx, Expr *, MAX_AXES);
    for (int d = 0; d < view.rank; d++)
        kernel->layout[d] = view.stride[d];
    return kernel;
}

Expr *read_definition(Context *cx, const Kernel *definition, Expr *offset) {
    const Store *store = definition->stores.items;
    return offset == store->offset ? store->value : read_reduction(cx, definition, offset, NULL);
}

Expr *read_reduction(Context *cx, const Kernel *definition, Expr *offset, Expr *depth) {
    const Store *store = definition->stores.items;
    Substitution substitution = substitution_new(cx);
    if (depth)
        substitution_set(&substitution, first_axis(store->value->all_axes & ~store->domain), depth);
    EACH_AXIS (slot, store->value->axes) {
        Expr *stride = definition->layout[slot], *extent = definition->extent[slot],
             *at = index_div(cx, offset, stride);
        substitution_set(&substitution, slot,
                         index_mul(cx, stride, extent) == store->buffer->elements
                             ? at
                             : index_mod(cx, at, extent));
    }
    return substitute(&substitution, store->value);
}
