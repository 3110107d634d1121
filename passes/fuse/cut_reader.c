// A kernel that pads or concatenates a result runs over more points than the result's writer, so
// the two cannot merge. The part of it that reads the result can.
#include "passes/fuse/fuse.h"

// Where the predicate is `0 <= axis - first < length`, and holds from one end of the axis: the
// point at which it changes, else zero.
static int64_t edge_of(Context *cx, const Kernel *kernel, const Expr *within, bool *holds_first) {
    int slot = first_axis(within->axes);
    Expr *first = index_sub(cx, kernel_axis(cx, kernel, slot), within->args[0]),
         *end = index_add(cx, first, within->args[1]), *extent = kernel->extent[slot];
    if (!is_const(first) || !is_const(end) || !is_const(extent))
        return 0;
    *holds_first = first->lo <= 0;
    int64_t edge = *holds_first ? end->lo : end->lo >= extent->lo ? first->lo : 0;
    return edge > 0 && edge < extent->lo ? edge : 0;
}

// Two kernels that store into the same sectors would each read and write them all.
static bool has_long_runs(Context *cx, const Kernel *kernel, int slot, int64_t length) {
    enum { SHORTEST_BYTES = 128 };
    return EVERY(store, kernel->stores,
                 planned_stride(cx, store->offset, slot) * (double)length *
                         dtype_size(store->buffer->dtype) >=
                     SHORTEST_BYTES);
}

// Whether it only fills or copies.
static bool is_trivial(const Kernel *kernel) {
    return EVERY(store, kernel->stores, is_const(store->value) || store->value->op == OP_LOAD);
}

bool cut_reader(Context *cx, const Kernel *reader, const Buffer *buffer, Kernel **reading,
                Kernel **rest) {
    EACH (load, kernel_nodes(cx, reader, HAS_WITHIN)) {
        if ((*load)->op != OP_LOAD || (*load)->buffer != buffer)
            continue;
        AxisSet divisible = divisible_axes(cx, reader);
        EACH (node, expr_nodes(cx, (*load)->args[0], HAS_WITHIN)) {
            int slot = first_axis((*node)->axes);
            bool holds_first;
            int64_t edge = (*node)->op == OP_WITHIN && slot < MAX_AXES && divisible & AXIS_BIT(slot)
                               ? edge_of(cx, reader, *node, &holds_first)
                               : 0;
            if (!edge || !has_long_runs(cx, reader, slot,
                                        holds_first ? edge : reader->extent[slot]->lo - edge))
                continue;
            Kernel *parts[] = {kernel_part(cx, reader, slot, 0, edge),
                               kernel_part(cx, reader, slot, edge, reader->extent[slot]->lo)};
            normalize_axes(cx, *reading = parts[!holds_first]);
            normalize_axes(cx, *rest = parts[holds_first]);
            // Parts that both compute, as of several norms, do better in one kernel.
            return is_trivial(*rest) && EVERY(store, (*rest)->stores, store->is_piece) &&
                   EVERY(read, kernel_reads(cx, *rest), *read != buffer);
        }
    }
    return false;
}
