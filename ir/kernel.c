// Questions about a kernel, and rewrites of all its stores at once.
#include "ir/kernel.h"

#include "ir/index.h"
#include "ir/routine.h"
#include "ir/scan_sort.h"
#include "ir/walk.h"

ViewList kernel_inputs(const Kernel *kernel) {
    if (kernel->routine)
        return (ViewList){kernel->routine->operands, input_count(kernel->routine->row)};
    return kernel->kind == KERNEL_SCAN_SORT ? (ViewList){kernel->scan_sort->views, 2}
                                            : (ViewList){0};
}

ViewList kernel_outputs(const Kernel *kernel) {
    ViewList inputs = kernel_inputs(kernel);
    int all =
        kernel->routine ? kernel->routine->row->operand_count : COUNT_OF(kernel->scan_sort->views);
    return inputs.items ? (ViewList){inputs.items + inputs.count, all - inputs.count} : inputs;
}

int kernel_node(const Kernel *kernel) {
    return kernel->routine                    ? kernel->routine->node
           : kernel->kind == KERNEL_SCAN_SORT ? kernel->scan_sort->node
                                              : kernel->stores.items[kernel->stores.count - 1].node;
}

AxisSet kernel_axes(const Kernel *kernel) {
    AxisSet axes = 0;
    for (int slot = 0; slot < kernel->axis_count; slot++)
        axes |= is_int(kernel->extent[slot], 1) ? 0 : AXIS_BIT(slot);
    return axes;
}

Expr *kernel_add_axis(Context *cx, Kernel *kernel, Expr *extent) {
    if (kernel->axis_count == MAX_AXES)
        fail(cx, FAIL_UNSUPPORTED, "this op needs over %d axes; use tensors of lower rank",
             MAX_AXES);
    kernel->extent[kernel->axis_count] = extent;
    return index_axis(cx, kernel->axis_count++, extent);
}

Expr *kernel_axis(Context *cx, const Kernel *kernel, int slot) {
    return index_axis(cx, slot, kernel->extent[slot]);
}

Expr *kernel_extent(Context *cx, const Kernel *kernel, AxisSet axes) {
    Expr *product = index_const(cx, 1);
    EACH_AXIS (slot, axes)
        product = index_mul(cx, product, kernel->extent[slot]);
    return product;
}

Kernel *kernel_copy(Context *cx, const Kernel *kernel) {
    Kernel *copy = arena_copy(cx, kernel, 1, sizeof *kernel);
    copy->stores.items =
        arena_copy(cx, kernel->stores.items, (size_t)kernel->stores.count, sizeof(Store));
    copy->stores.capacity = copy->stores.count;
    copy->realized = NULL;
    return copy;
}

// Valid until the next walk.
static ExprList borrowed_nodes(Context *cx, const Kernel *kernel, unsigned has) {
    ExprList nodes = {0};
    walk_begin(cx);
    EACH (store, kernel->stores) {
        walk_on(cx, store->value, has);
        walk_on(cx, store->offset, has);
        nodes = walk_on(cx, store->mask, has);
    }
    return nodes;
}

static ExprList owned(Context *cx, ExprList nodes) {
    return (ExprList){arena_copy(cx, nodes.items, (size_t)nodes.count, sizeof(Expr *)), nodes.count,
                      nodes.count};
}

ExprList kernel_nodes(Context *cx, const Kernel *kernel, unsigned has) {
    return owned(cx, borrowed_nodes(cx, kernel, has));
}

static ExprList nodes_with_op(Context *cx, const Kernel *kernel, unsigned has, Op op) {
    ExprList nodes = borrowed_nodes(cx, kernel, has);
    int count = 0;
    EACH (node, nodes)
        if ((*node)->op == op)
            nodes.items[count++] = *node;
    nodes.count = count;
    return owned(cx, nodes);
}

ExprList kernel_loads(Context *cx, const Kernel *kernel) {
    return nodes_with_op(cx, kernel, HAS_LOAD, OP_LOAD);
}

ExprList kernel_reductions(Context *cx, const Kernel *kernel) {
    return nodes_with_op(cx, kernel, HAS_REDUCE, OP_REDUCE);
}

static void add_once(Context *cx, BufferList *buffers, Buffer *buffer) {
    if (!ANY(other, *buffers, *other == buffer))
        PUSH(cx, *buffers, buffer);
}

BufferList kernel_reads(Context *cx, const Kernel *kernel) {
    BufferList buffers = {0};
    EACH (node, borrowed_nodes(cx, kernel, HAS_LOAD))
        if ((*node)->op == OP_LOAD)
            add_once(cx, &buffers, (*node)->buffer);
    EACH_OPERAND (view, kernel_inputs(kernel))
        add_once(cx, &buffers, view->buffer);
    return buffers;
}

BufferList kernel_writes(Context *cx, const Kernel *kernel) {
    BufferList buffers = {0};
    EACH (store, kernel->stores)
        add_once(cx, &buffers, store->buffer);
    EACH_OPERAND (view, kernel_outputs(kernel))
        add_once(cx, &buffers, view->buffer);
    if (kernel->split_states)
        add_once(cx, &buffers, kernel->split_states);
    return buffers;
}

void kernel_rewrite(Kernel *kernel, Rewriter *rewriter) {
    EACH (store, kernel->stores) {
        store->value = rewrite(rewriter, store->value);
        store->offset = rewrite(rewriter, store->offset);
        store->mask = rewrite(rewriter, store->mask);
    }
}

void kernel_substitute(Kernel *kernel, Substitution *substitution) {
    kernel_rewrite(kernel, &substitution->rewriter);
    EACH (store, kernel->stores)
        store->domain = substitute_axes(substitution, store->domain);
    kernel->layout = NULL;
}

double planned_bytes(Context *cx, const Buffer *buffer) {
    return planned(cx, buffer->elements) * dtype_size(buffer->dtype);
}

double predicated_share(Context *cx, Expr *offset) {
    double share = 1;
    EACH (node, offset->has & HAS_LOAD ? (ExprList){0} : expr_nodes(cx, offset, HAS_WITHIN)) {
        const Expr *e = *node, *at = e->args[0];
        if (e->op == OP_WITHIN && !(e->has & HAS_SYMBOL))
            share *= MAX((double)MIN(at->hi, e->hi) - (double)MAX(at->lo, 0) + 1, 1) /
                     ((double)at->hi - (double)at->lo + 1);
    }
    return share;
}

static Access access_of(Context *cx, const Kernel *kernel, Buffer *buffer, Expr *offset,
                        bool is_store) {
    double bytes = dtype_size(buffer->dtype) * predicated_share(cx, offset);
    EACH_AXIS (slot, offset->axes)
        bytes *= planned(cx, kernel->extent[slot]);
    return (Access){buffer, offset, MIN(bytes, planned_bytes(cx, buffer)), is_store};
}

static Access access_of_view(Context *cx, const View *view, bool is_store) {
    double bytes = dtype_size(view->buffer->dtype);
    for (int d = 0; d < view->rank; d++)
        bytes *= planned(cx, view->size[d]);
    return (Access){view->buffer, view->offset, MIN(bytes, planned_bytes(cx, view->buffer)),
                    is_store};
}

AccessList kernel_accesses(Context *cx, const Kernel *kernel) {
    AccessList accesses = {0};
    EACH (store, kernel->stores) {
        Access access = access_of(cx, kernel, store->buffer, store->offset, true);
        access.is_atomic = store->mode == STORE_ADD;
        PUSH(cx, accesses, access);
    }
    EACH (load, kernel_loads(cx, kernel))
        PUSH(cx, accesses, access_of(cx, kernel, (*load)->buffer, (*load)->args[0], false));
    EACH_OPERAND (view, kernel_outputs(kernel))
        PUSH(cx, accesses, access_of_view(cx, view, true));
    EACH_OPERAND (view, kernel_inputs(kernel))
        PUSH(cx, accesses, access_of_view(cx, view, false));
    return accesses;
}

double kernel_bytes(Context *cx, const Kernel *kernel) {
    AccessList accesses = kernel_accesses(cx, kernel);
    double total = 0;
    EACH (access, accesses) {
        double room = planned_bytes(cx, access->buffer);
        for (const Access *earlier = accesses.items; earlier < access; earlier++)
            if (earlier->buffer == access->buffer && earlier->is_store == access->is_store)
                room -= earlier->bytes;
        total += MAX(0, MIN(access->bytes, room));
    }
    return total;
}

bool kernel_has(const Kernel *kernel, unsigned has) {
    return ANY(store, kernel->stores,
               (store->value->has | store->offset->has | store->mask->has) & has);
}

int kernel_cost(Context *cx, const Kernel *kernel) {
    int cost = 0;
    EACH (node, kernel_nodes(cx, kernel, 0))
        cost += (*node)->axes ? expr_cost(*node) : 0;
    return cost;
}
