// Scans and sorts as kernels.
#include "ir/scan_sort.h"

#include "ir/index.h"

static void add_view(Context *cx, ViewList *views, View view) {
    if (view.buffer)
        PUSH(cx, *views, view);
}

Kernel *scan_sort_kernel(Context *cx, const char *name, ScanSort work, int node) {
    Kernel *kernel = NEW(cx, Kernel);
    Routine *routine = kernel->routine = NEW(cx, Routine);
    *routine = (Routine){.name = name,
                         .decides = work.places.buffer != NULL,
                         .node = node,
                         .scan_sort = arena_copy(cx, &work, 1, sizeof work)};
    add_view(cx, &routine->inputs, work.operand);
    add_view(cx, &routine->inputs, work.earlier);
    add_view(cx, &routine->outputs, work.values);
    add_view(cx, &routine->outputs, work.places);
    add_view(cx, &routine->outputs, work.later);
    return kernel;
}

Expr *scan_sort_blocks(Context *cx, const ScanSort *work) {
    return index_ceil_div(cx, index_mul(cx, work->rows, work->chunks),
                          index_const(cx, work->threads / work->team));
}

const char *phase_name(Phase phase) {
    static const char *const names[] = {"whole", "totals", "scan", "select",
                                        "sort",  "merge",  "rank"};
    return names[phase];
}
