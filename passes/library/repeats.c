// Keys and values that repeat their heads are read from the heads that they repeat. The backward
// pass then sums their gradients over the repeats by itself, in place of the graph.
#include "passes/library/relayout.h"

enum { BATCH, HEAD, POSITION, FEATURE, REPEAT, RANK };

// The first head of each run of `repeats`.
static View first_heads(Context *cx, View heads, int64_t repeats) {
    View view = view_copy(cx, heads);
    view.size[HEAD] = index_const(cx, heads.size[HEAD]->lo / repeats);
    view.stride[HEAD] = index_scale(cx, heads.stride[HEAD], repeats);
    return view;
}

// It has no buffer unless the heads of each run are copies of one.
static View repeated_heads(const Arranger *a, View heads, int64_t repeats) {
    Context *cx = a->cx;
    View first = first_heads(cx, heads, repeats);
    Expr *size[RANK] = {[REPEAT] = index_const(cx, repeats)},
         *stride[RANK] = {[REPEAT] = heads.stride[HEAD]};
    for (int d = BATCH; d < REPEAT; d++) {
        size[d] = first.size[d];
        stride[d] = first.stride[d];
    }
    View split = view_copy(cx, (View){heads.buffer, RANK, size, stride, heads.offset});
    while (!is_int(split.stride[REPEAT], 0) && look_through(a, &split))
        continue;
    split.rank = REPEAT;
    return is_int(split.stride[REPEAT], 0) ? split : (View){0};
}

// The one reader of a dense gradient, if that sums each run of its heads; else NULL.
static Kernel *sum_of_runs(const Arranger *a, View gradient, int64_t repeats) {
    Context *cx = a->cx;
    IntList readers = use_of(&a->uses, gradient.buffer)->readers;
    Kernel *kernel = readers.count == 1 ? a->uses.steps.items[readers.items[0]] : NULL;
    if (!kernel || !kernel->layout || gradient.buffer->kind != BUFFER_TEMPORARY)
        return NULL;
    const Expr *total = kernel->stores.items->value;
    total = total->op == OP_CAST ? total->args[0] : total;
    if (total->op != OP_RESULT || total->args[0]->detail != REDUCE_SUM)
        return NULL;
    const Expr *term = total->args[0]->args[0];
    AxisSet axes = reduced_axes(total->args[0]);
    int slot = first_axis(axes);
    if (term->op != OP_CAST || term->args[0]->op != OP_LOAD ||
        term->args[0]->buffer != gradient.buffer || axes & (axes - 1) ||
        !is_int(kernel->extent[slot], repeats))
        return NULL;
    Expr *offset = term->args[0]->args[0];
    Expr *head = index_div(cx, offset, gradient.stride[HEAD]);
    return index_stride(cx, offset, slot) == gradient.stride[HEAD] &&
                   index_mod(cx, head, kernel->extent[slot]) == kernel_axis(cx, kernel, slot)
               ? kernel
               : NULL;
}

// The call leaves each sum in the first head of its run.
static void take_over_sum(Context *cx, Kernel *sum, View *gradient, int64_t repeats) {
    Store *store = sum->stores.items;
    int slot = first_axis(store->value->all_axes & ~store->domain);
    Expr *first = substitute_axis(cx, kernel_loads(cx, sum).items[0], slot, index_const(cx, 0));
    store->value = expr_cast(cx, store->value->dtype, first);
    sum->extent[slot] = index_const(cx, 1);
    *gradient = first_heads(cx, *gradient, repeats);
}

void read_through_repeats(const Arranger *a, Routine *attention) {
    View *pair = &attention->operands[ATTENTION_KEY];
    View *gradients =
        attention->row->kind == ROUTINE_BACKWARD ? &attention->operands[BACKWARD_TO_KEY] : NULL;
    int64_t heads = pair[0].size[HEAD] == pair[1].size[HEAD] && is_const(pair->size[HEAD])
                        ? pair->size[HEAD]->lo
                        : 0;
    for (int64_t repeats = heads; repeats > 1; repeats--) {
        View sources[2];
        Kernel *sums[2] = {0};
        bool is_so = heads % repeats == 0;
        for (int i = 0; is_so && i < 2; i++) {
            sources[i] = repeated_heads(a, pair[i], repeats);
            sums[i] = gradients ? sum_of_runs(a, gradients[i], repeats) : NULL;
            is_so = sources[i].buffer && (!gradients || sums[i]);
        }
        for (int i = 0; is_so && i < 2; i++) {
            pair[i] = sources[i];
            if (gradients)
                take_over_sum(a->cx, sums[i], &gradients[i], repeats);
        }
        if (is_so)
            return;
    }
}
