// Buffers, the link from kernels back to graph nodes, and the geometry that a schedule implies.
#include "ir/plan.h"

#include "ir/index.h"

#include <stdlib.h>
#include <string.h>

Buffer *plan_add_buffer(Context *cx, Plan *plan, const char *name, DType dtype, Expr *elements,
                        int node) {
    enum { LONGEST = 40 };
    char *safe = arena_string(cx, name, MIN(strlen(name), LONGEST));
    for (char *c = safe; *c; c++)
        if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", *c))
            *c = '_';
    Buffer *buffer = NEW(cx, Buffer);
    *buffer = (Buffer){.id = plan->buffers.count,
                       .name = safe,
                       .dtype = dtype,
                       .elements = elements,
                       .node = node,
                       .origin = index_const(cx, 0),
                       .alignment = PACKET_BYTES};
    PUSH(cx, plan->buffers, buffer);
    return buffer;
}

static int ascending(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

IntList plan_source_nodes(Context *cx, const Plan *plan, const Kernel *kernel) {
    const Node *nodes = plan->graph->nodes.items;
    IntList found = {0};
    if (kernel->routine) {
        PUSH(cx, found, kernel->routine->node);
        return found;
    }
    Map seen = {0};
    EACH (store, kernel->stores)
        if (store->node >= 0 && map_add(cx, &seen, nodes + store->node))
            PUSH(cx, found, store->node);
    BufferList reads = kernel_reads(cx, kernel);
    EACH (buffer, reads)
        if ((*buffer)->node >= 0)
            map_add(cx, &seen, nodes + (*buffer)->node);
    for (int i = 0; i < found.count; i++)
        EACH (operand, plan->operands[found.items[i]])
            if (map_add(cx, &seen, nodes + *operand))
                PUSH(cx, found, *operand);
    if (found.count)
        qsort(found.items, (size_t)found.count, sizeof(int), ascending);
    return found;
}

const char *preset_name(Preset preset) {
    static const char *const names[PRESET_COUNT] = {"map", "tile", "row", "split-row", "column"};
    return names[preset];
}

Expr *schedule_steps(Context *cx, const Kernel *kernel, bool inner) {
    const Schedule *schedule = &kernel->schedule;
    Expr *points =
        kernel_extent(cx, kernel, inner ? schedule->inner : kernel_axes(kernel) & ~schedule->inner);
    if (inner == schedule->lanes_outer)
        return points;
    return index_ceil_div(cx, index_offset(cx, points, schedule->head->hi),
                          index_const(cx, schedule->vector));
}

Expr *schedule_outer_tiles(Context *cx, const Kernel *kernel) {
    return index_ceil_div(cx, schedule_steps(cx, kernel, false),
                          index_const(cx, kernel->schedule.outer_threads));
}

Expr *schedule_blocks(Context *cx, const Kernel *kernel) {
    const Schedule *schedule = &kernel->schedule;
    return index_scale(cx, index_mul(cx, schedule->outer_blocks, schedule->splits),
                       schedule->cluster);
}
