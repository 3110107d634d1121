// Merges two kernels into one, where every point of the second needs only what the same point of
// the first stores.
#include "ir/dots.h"
#include "ir/routine.h"
#include "passes/fuse/fuse.h"

enum { MAX_STORES = 48, MAX_NODES = 1500, MAX_BUFFERS = 200 };

typedef struct {
    Rewriter rewriter;
    const Kernel *producer;
    const char *refusal;
    VEC(const Store *) forwarded;
} Forwarder;

// Whether the store is made wherever a load at its offset is.
static bool is_made_where_read(Context *cx, const Store *store) {
    Rewriter rewriter = {.cx = cx};
    EACH (node, expr_nodes(cx, store->offset, HAS_WITHIN))
        if ((*node)->op == OP_WITHIN)
            map_put(cx, &rewriter.done, index_in_range(cx, (*node)->args[0], (*node)->args[1]),
                    expr_bool(cx, true));
    return is_int(rewrite(&rewriter, store->mask), 1);
}

// A small kernel computes an element again, sooner than a second launch could load it. NULL for
// others.
static Expr *recomputed(Context *cx, const Kernel *writer, const Store *store, Expr *offset) {
    enum { FEW_POINTS = 1 << 12, FEW_NODES = 40 };
    const Kernel *definition =
        planned(cx, kernel_extent(cx, writer, kernel_axes(writer))) <= FEW_POINTS &&
                kernel_nodes(cx, writer, 0).count <= FEW_NODES
            ? definition_of(cx, writer, store)
            : NULL;
    return definition ? read_definition(cx, definition, offset) : NULL;
}

// What the store leaves at `offset`, or NULL.
static Expr *value_at(Context *cx, const Kernel *writer, const Store *store, Expr *offset) {
    return store->offset == offset ||
                   (!(offset->has & HAS_LOAD) && store->offset == without_predicates(cx, offset))
               ? store->value
               : recomputed(cx, writer, store, offset);
}

static Expr *forward_load(Rewriter *rewriter, Expr *e) {
    Context *cx = rewriter->cx;
    Forwarder *forwarder = (Forwarder *)rewriter;
    const char *refusal = NULL;
    Expr *value;
    EACH (store, forwarder->producer->stores) {
        if (e->op != OP_LOAD || store->buffer != e->buffer)
            continue;
        if (store->mode != STORE_SET || store->offset->has & HAS_LOAD ||
            !is_made_where_read(cx, store))
            refusal = "it is written in parts, which must all be done before it is read";
        else if (!(value = value_at(cx, forwarder->producer, store, e->args[0])))
            refusal = "it is read at other points than those that write it";
        else {
            PUSH(cx, forwarder->forwarded, store);
            return value;
        }
    }
    forwarder->refusal = refusal ? refusal : forwarder->refusal;
    return e;
}

static bool store_reads(Context *cx, const Store *store, const Expr *load) {
    return expr_contains(cx, store->value, load) || expr_contains(cx, store->offset, load) ||
           expr_contains(cx, store->mask, load);
}

// Memory may be overwritten in the kernel that reads it only by the one thread that read it.
static bool overwrites_safely(Context *cx, const Kernel *kernel, ExprList loads,
                              const Store *writer) {
    EACH (load, loads) {
        if ((*load)->buffer->memory != writer->buffer->memory)
            continue;
        if ((*load)->args[0] != writer->offset || writer->mode != STORE_SET ||
            writer->offset->has & HAS_LOAD)
            return false;
        if (writer->domain != kernel_axes(kernel) &&
            (ANY(store, kernel->stores,
                 store->domain != writer->domain && store_reads(cx, store, *load)) ||
             ANY(reduce, kernel_reductions(cx, kernel), expr_contains(cx, *reduce, *load))))
            return false;
    }
    return true;
}

// Whether the axes that the reduction lacks are those of another, whose results it then reduces.
static bool runs_over_rows(const Kernel *kernel, ExprList nodes, const Expr *reduce) {
    return ANY(node, nodes,
               (*node)->op == OP_REDUCE &&
                   (reduce->all_axes | reduced_axes(*node)) == kernel_axes(kernel));
}

static bool commute(const Store *a, const Store *b) {
    return a->buffer == b->buffer &&
           ((a->is_piece && b->is_piece) || (a->mode == STORE_ADD && b->mode == STORE_ADD));
}

const char *find_hazard(Context *cx, const Kernel *kernel) {
    ExprList nodes = kernel_nodes(cx, kernel, 0), loads = kernel_loads(cx, kernel);
    if (kernel->stores.count > MAX_STORES || nodes.count > MAX_NODES ||
        kernel_reads(cx, kernel).count > MAX_BUFFERS)
        return "one kernel for both would be too large";
    EACH (node, nodes) {
        enum { FEW_POINTS = 1 << 16 };
        bool repeats = (*node)->op == OP_REDUCE && kernel_axes(kernel) & ~(*node)->all_axes;
        if (repeats && planned(cx, kernel_extent(cx, kernel, kernel_axes(kernel))) > FEW_POINTS &&
            !runs_over_rows(kernel, nodes, *node))
            return "a reduction would be repeated for each point of a larger shape";
    }
    EACH (store, kernel->stores) {
        if (store->value->depth > MAX_DEPTH / 2)
            return "one kernel for both would be too large";
        for (const Store *earlier = kernel->stores.items; earlier < store; earlier++)
            if (earlier->buffer->memory == store->buffer->memory && !commute(earlier, store))
                return "both write it, and their order matters";
        if (!overwrites_safely(cx, kernel, loads, store))
            return "it is overwritten while other threads may still read it";
    }
    return NULL;
}

// The two have the same axes.
static const char *merge_aligned(Context *cx, const Kernel *first, Kernel *second,
                                 const Map *unread, Kernel **result) {
    Forwarder forwarder = {{.cx = cx, .after = forward_load}, first};
    kernel_rewrite(second, &forwarder.rewriter);
    if (forwarder.refusal)
        return forwarder.refusal;
    EACH (store, second->stores)
        EACH (source, forwarder.forwarded)
            store->origin = origin_after(cx, (*source)->origin, store->origin);
    Kernel *merged = kernel_copy(cx, first);
    merged->stores.count = 0;
    EACH (store, first->stores)
        if (!map_get(unread, store->buffer))
            PUSH(cx, merged->stores, *store);
    EACH (store, second->stores)
        PUSH(cx, merged->stores, *store);
    // An axis that only a dropped store ran over is gone.
    drop_unused_axes(cx, merged);
    normalize_axes(cx, merged);
    *result = merged;
    return find_hazard(cx, merged);
}

// The kernel without an axis that only picks one of a few stacked tensors, or NULL. Tensors that
// alternate element by element would be stored without packets.
static Kernel *unstacked(Context *cx, const Kernel *kernel) {
    enum { MOST_STACKED = 3, SHORTEST_RUN = 16 };
    EACH (node, kernel_nodes(cx, kernel, HAS_WITHIN)) {
        int slot = first_axis((*node)->axes);
        if ((*node)->op == OP_WITHIN && is_int((*node)->args[1], 1) && slot < MAX_AXES &&
            (*node)->axes == AXIS_BIT(slot) && is_const(kernel->extent[slot]) &&
            kernel->extent[slot]->lo <= MOST_STACKED &&
            divisible_axes(cx, kernel) & AXIS_BIT(slot) &&
            EVERY(store, kernel->stores, planned_stride(cx, store->offset, slot) >= SHORTEST_RUN))
            return unroll_axis(cx, kernel, slot);
    }
    return NULL;
}

const char *merge_kernels(Context *cx, const Kernel *a, const Kernel *b, const Map *unread,
                          Kernel **result) {
    Kernel *first, *second;
    if (call_of(a, ROUTINE_EXTERNAL) || call_of(b, ROUTINE_EXTERNAL))
        return "an external step takes its operands in memory";
    if (a->kind != KERNEL_LOOPS || b->kind != KERNEL_LOOPS)
        return "a library call, attention, a scan or a sort keeps its operands in memory";
    if (has_dots(a) || has_dots(b))
        return "a product takes in only a norm of its one row, and what reads each of its results "
               "once";
    const char *refusal = align_axes(cx, a, b, &first, &second)
                              ? merge_aligned(cx, first, second, unread, result)
                              : "they run over shapes that do not line up";
    if (!refusal)
        return NULL;
    first = follow_reader(cx, a, b);
    if (first && !merge_aligned(cx, first, kernel_copy(cx, b), unread, result))
        return NULL;
    Kernel *flat = unstacked(cx, b);
    return flat && !merge_kernels(cx, a, flat, unread, result) ? NULL : refusal;
}
