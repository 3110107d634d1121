// A stencil reads windows that overlap from point to point. If one point stands for a small block
// of its neighbours, interning makes the loads that they share the same nodes, fetched once.
#include "passes/schedule/scheduler.h"

// Pooling over 3 x 3 is as fast without blocks; a convolution of that size is not.
enum { FEWEST_LOADS = 16, FEWEST_THREADS = 256 };

// Whether a third of the loads that move with the axis land, one step on, where others were.
static bool windows_overlap(Context *cx, ExprList loads, int slot) {
    Map places = {0};
    ExprList stepped = {0};
    EACH (load, loads) {
        Expr *offset = without_predicates(cx, (*load)->args[0]);
        Expr *stride = offset->axes & AXIS_BIT(slot) ? index_stride(cx, offset, slot) : NULL;
        if (!stride)
            continue;
        map_add(cx, &places, expr_load(cx, (*load)->buffer, offset));
        PUSH(cx, stepped, expr_load(cx, (*load)->buffer, index_add(cx, offset, stride)));
    }
    int shared = 0;
    EACH (load, stepped)
        shared += map_get(&places, *load) != NULL;
    return shared > 1 && 3 * shared >= stepped.count - 1;
}

// The loads of the buffers that are read at several places: a window, and its weights.
static int window_loads(Context *cx, ExprList loads) {
    enum { SEVERAL = 4 };
    Map counts = {0};
    int total = 0;
    EACH (load, loads)
        map_put_int(cx, &counts, (*load)->buffer, map_get_int(&counts, (*load)->buffer) + 1);
    EACH (load, loads)
        total += map_get_int(&counts, (*load)->buffer) >= SEVERAL;
    return total;
}

int stencil_loads(Context *cx, const Kernel *kernel, const int *order) {
    ExprList loads = kernel_loads(cx, kernel);
    int count = loads.count >= FEWEST_LOADS ? window_loads(cx, loads) : 0;
    for (int i = 1; count >= FEWEST_LOADS && i < __builtin_popcount(kernel_axes(kernel)); i++)
        if (windows_overlap(cx, loads, order[i]))
            return count;
    return 0;
}

Kernel *block_stencil(Context *cx, const Plan *plan, const Kernel *kernel, const int *order) {
    static const int sizes[] = {4, 2};
    if (!stencil_loads(cx, kernel, order))
        return NULL;
    ExprList loads = kernel_loads(cx, kernel);
    double packets = planned(cx, kernel_extent(cx, kernel, kernel_axes(kernel))) / 2;
    Kernel *blocked = NULL;
    for (int i = 1, done = 0; i < __builtin_popcount(kernel_axes(kernel)) && done < COUNT_OF(sizes);
         i++) {
        int slot = order[i], size = sizes[done];
        if (kernel->extent[slot]->lo <= size ||
            packets / size < FEWEST_THREADS * plan->target.multiprocessors ||
            !windows_overlap(cx, loads, slot))
            continue;
        blocked = block_axis(cx, blocked ? blocked : kernel, slot, size, false);
        blocked->is_blocked = true;
        packets /= size;
        done++;
    }
    return blocked;
}
