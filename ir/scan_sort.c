// Scans and sorts as kernels.
#include "ir/scan_sort.h"

#include "ir/index.h"

Kernel *scan_sort_kernel(Context *cx, ScanSort work) {
    return CLONE(cx, (Kernel){KERNEL_SCAN_SORT, .scan_sort = CLONE(cx, work)});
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
