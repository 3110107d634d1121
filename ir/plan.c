// Buffers, and the link from kernels back to graph nodes.
#include "ir/plan.h"

#include "ir/index.h"

#include <stdlib.h>
#include <string.h>

const char *safe_name(Context *cx, const char *name) {
    enum { LONGEST = 40 };
    char *safe = arena_string(cx, name, strnlen(name, LONGEST));
    for (char *c = safe; *c; c++)
        if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", *c))
            *c = '_';
    return safe;
}

Buffer *plan_add_buffer(Context *cx, Plan *plan, const char *name, DType dtype, Expr *elements,
                        int node) {
    Buffer *buffer = NEW(cx, Buffer);
    *buffer = (Buffer){.id = plan->buffers.count,
                       .name = safe_name(cx, name),
                       .dtype = dtype,
                       .elements = elements,
                       .node = node,
                       .origin = index_const(cx, 0),
                       .alignment = PACKET_BYTES};
    PUSH(cx, plan->buffers, buffer);
    return buffer;
}

bool has_role(const Plan *plan, const Buffer *buffer, InputRole role) {
    bool has = plan->roles && buffer->kind == BUFFER_INPUT;
    for (int i = 0; has && i < plan->inputs.count; i++)
        has = plan->inputs.items[i].view.buffer != buffer || plan->roles[i] == role;
    return has;
}

static int ascending(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

IntList plan_source_nodes(Context *cx, const Plan *plan, const Kernel *kernel) {
    const Node *nodes = plan->graph->nodes.items;
    IntList found = {0};
    if (kernel->routine) {
        if (kernel->routine->node >= 0)
            PUSH(cx, found, kernel->routine->node);
        return found;
    }
    Map seen = {0};
    EACH (store, kernel->stores)
        if (store->node >= 0 && map_add(cx, &seen, nodes + store->node))
            PUSH(cx, found, store->node);
    BufferList reads = kernel_reads(cx, kernel);
    // A kernel that reads only what an earlier one left of its own nodes just finishes them.
    bool only_finishes = reads.count > 0;
    EACH (buffer, reads)
        only_finishes &= (*buffer)->node >= 0 && map_get(&seen, nodes + (*buffer)->node);
    EACH (buffer, reads)
        if ((*buffer)->node >= 0)
            map_add(cx, &seen, nodes + (*buffer)->node);
    for (int i = 0; i < found.count && !only_finishes; i++)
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
