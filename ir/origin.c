// Which graph nodes a kernel holds. Each store carries the ops that went into it; of those, the
// kernel holds the ones that can be computed from what it reads.
#include "ir/plan.h"
#include "ir/walk.h"

#include <stdlib.h>

const Origin *origin_new(Context *cx, int node, const Store *store) {
    return CLONE(cx, (Origin){node, store->buffer, store->value, store->offset});
}

const Origin *origin_after(Context *cx, const Origin *first, const Origin *then) {
    return CLONE(cx, (Origin){.node = -1, .first = first, .then = then});
}

typedef VEC(const Origin *) OriginList;

// Producers before their readers. Chains can be as long as the graph, so this does not recurse.
static OriginList ops_of(Context *cx, const Kernel *kernel) {
    OriginList ops = {0}, pending = {0};
    Map seen = {0};
    for (int i = kernel->stores.count - 1; i >= 0; i--)
        PUSH(cx, pending, kernel->stores.items[i].origin);
    while (pending.count) {
        const Origin *origin = pending.items[--pending.count];
        if (!map_add(cx, &seen, origin))
            continue;
        if (origin->first) {
            PUSH(cx, pending, origin->then);
            PUSH(cx, pending, origin->first);
        } else {
            PUSH(cx, ops, origin);
        }
    }
    return ops;
}

// Half of a concatenation, or the kernel that finishes a sum, inherits ops that it has no use for.
static bool has_an_operand(Context *cx, const Origin *op, const Map *at_hand) {
    walk_begin(cx);
    walk_on(cx, op->value, HAS_LOAD);
    ExprList nodes = walk_on(cx, op->offset, HAS_LOAD);
    return !nodes.count ||
           ANY(node, nodes, (*node)->op == OP_LOAD && map_get(at_hand, (*node)->buffer->memory));
}

static int ascending(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static void add_node(Context *cx, const Plan *plan, IntList *found, Map *seen, int node) {
    if (node >= 0 && map_add(cx, seen, plan->graph->nodes.items + node))
        PUSH(cx, *found, node);
}

IntList plan_source_nodes(Context *cx, const Plan *plan, const Kernel *kernel) {
    IntList found = {0};
    Map seen = {0}, at_hand = {0};
    EACH (buffer, kernel_reads(cx, kernel))
        map_add(cx, &at_hand, (*buffer)->memory);
    EACH (op, ops_of(cx, kernel)) {
        if (!has_an_operand(cx, *op, &at_hand))
            continue;
        map_add(cx, &at_hand, (*op)->result->memory);
        add_node(cx, plan, &found, &seen, (*op)->node);
    }
    for (int i = 0; i < found.count; i++)
        EACH (view, plan->views[found.items[i]])
            add_node(cx, plan, &found, &seen, *view);
    EACH (store, kernel->stores)
        add_node(cx, plan, &found, &seen, store->node);
    if (kernel->kind != KERNEL_LOOPS)
        add_node(cx, plan, &found, &seen, kernel_node(kernel));
    SORT(found, ascending);
    return found;
}
