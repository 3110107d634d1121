// Scans and sorts as kernels.
#include "ir/scan_sort.h"

#include "ir/index.h"

static void add_view(Context *cx, ViewList *views, View view) {
    if (view.buffer)
        PUSH(cx, *views, view);
}

Kernel *rowwise_kernel(Context *cx, const char *name, RowWork work, int node) {
    Kernel *kernel = NEW(cx, Kernel);
    Routine *routine = kernel->routine = NEW(cx, Routine);
    *routine = (Routine){.name = name,
                         .decides = work.places.buffer != NULL,
                         .node = node,
                         .rowwise = arena_copy(cx, &work, 1, sizeof work)};
    add_view(cx, &routine->inputs, work.operand);
    add_view(cx, &routine->inputs, work.earlier);
    add_view(cx, &routine->outputs, work.values);
    add_view(cx, &routine->outputs, work.places);
    add_view(cx, &routine->outputs, work.later);
    return kernel;
}

Expr *rowwise_blocks(Context *cx, const RowWork *work) {
    return index_ceil_div(cx, index_mul(cx, work->rows, work->chunks),
                          index_const(cx, work->threads / work->team));
}

const char *stage_name(RowStage stage) {
    static const char *const names[] = {"whole", "totals", "scan", "select",
                                        "sort",  "merge",  "rank"};
    return names[stage];
}
