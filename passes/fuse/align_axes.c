// Finds axes that two kernels can share. Each axis is cut into pieces until, in the buffers that
// both touch, a piece of one kernel has the stride and the extent of a piece of the other.
#include "ir/scalar.h"
#include "passes/fuse/fuse.h"

#include <stdlib.h>

typedef struct {
    int slot;
    Expr *weight, *extent; // it is the digit (axis / weight) % extent
    Expr *shift; // set where it is only a window on its partner, which it starts this far into
    int partner; // in the other kernel; -1 for none
} Piece;

typedef struct {
    const Kernel *kernel;
    Piece pieces[MAX_AXES];
    int count;
    AxisSet maskable; // those along which it may be a window on the other
} Side;

typedef struct {
    Expr *offsets[2];      // without predicates
    AxisSet predicated[2]; // the axes that those were of
    double bytes;
    bool is_flow; // one kernel stores what the other loads
    int number;
} Link;

// Cuts the piece so that it has the extent `low`, if that divides it.
static bool cut(Context *cx, Side *side, int at, Expr *low) {
    Piece *piece = &side->pieces[at];
    Expr *high =
        low->lo > 0 && side->count < MAX_AXES / 2 ? index_exact_div(cx, piece->extent, low) : NULL;
    if (!high || high->lo < 1)
        return false;
    side->pieces[side->count++] =
        (Piece){piece->slot, index_mul(cx, piece->weight, low), high, NULL, -1};
    piece->extent = low;
    return true;
}

static bool pair(Context *cx, Side sides[2], int a, int b) {
    Piece *first = &sides[0].pieces[a], *second = &sides[1].pieces[b];
    if (first->extent != second->extent && !cut(cx, &sides[0], a, second->extent) &&
        !cut(cx, &sides[1], b, first->extent))
        return false;
    first->partner = b;
    second->partner = a;
    return true;
}

static Expr *stride_of(Context *cx, const Piece *piece, Expr *offset) {
    Expr *stride = piece->partner < 0 && offset->axes & AXIS_BIT(piece->slot)
                       ? index_stride(cx, offset, piece->slot)
                       : NULL;
    return stride ? index_mul(cx, stride, piece->weight) : NULL;
}

static void open_window(Context *cx, Side sides[2], const int at[2], int part, int64_t shift) {
    sides[part].pieces[at[part]].shift = index_const(cx, shift);
    sides[0].pieces[at[0]].partner = at[1];
    sides[1].pieces[at[1]].partner = at[0];
}

static bool has_stride(Context *cx, const Side *side, Expr *offset, const Expr *stride) {
    for (int at = 0; at < side->count; at++)
        if (stride_of(cx, &side->pieces[at], offset) == stride)
            return true;
    return false;
}

// One kernel runs over a window of the other's piece, and is masked off elsewhere. It reads a slice
// of what the other stores, or the other pads a little what it touches.
static bool pair_as_window(Context *cx, Side sides[2], const int at[2], const Link *link) {
    Expr *extents[] = {sides[0].pieces[at[0]].extent, sides[1].pieces[at[1]].extent};
    if (!is_const(extents[0]) || !is_const(extents[1]) || extents[0] == extents[1])
        return false;
    int part = extents[1]->lo < extents[0]->lo, whole = !part;
    const Piece *piece = &sides[part].pieces[at[part]];
    Expr *stride = stride_of(cx, piece, link->offsets[part]),
         *next = index_mul(cx, stride, piece->extent);
    if (!(sides[part].maskable & AXIS_BIT(piece->slot)) || !is_const(next) || next->lo <= 0)
        return false;
    bool is_sliced =
        link->is_flow && part == 1 && !has_stride(cx, &sides[1], link->offsets[1], next);
    bool is_padded = link->predicated[whole] & AXIS_BIT(sides[whole].pieces[at[whole]].slot) &&
                     4 * extents[whole]->lo <= 5 * extents[part]->lo;
    int64_t starts[2];
    for (int s = 0; s < 2; s++)
        starts[s] = link->offsets[s]->op == OP_SUM ? link->offsets[s]->value.i : 0;
    // Padding before a slower axis moves the start by whole runs of this one.
    int64_t shift = starts[part] < starts[whole] ? -1
                                                 : (starts[part] - starts[whole]) / stride->lo %
                                                       extents[is_padded ? part : whole]->lo;
    // Padding that is not of whole packets would take them from both kernels.
    is_padded &= (shift | extents[whole]->lo) * stride->lo % index_alignment(cx, next, 4) == 0;
    if (!(is_sliced || is_padded) || shift < 0 || shift + extents[part]->lo > extents[whole]->lo)
        return false;
    open_window(cx, sides, at, part, shift);
    return true;
}

static bool pair_by_link(Context *cx, Side sides[2], const Link *link) {
    for (int a = 0; a < sides[0].count; a++) {
        Expr *stride = stride_of(cx, &sides[0].pieces[a], link->offsets[0]);
        for (int b = 0; stride && b < sides[1].count; b++)
            if (stride == stride_of(cx, &sides[1].pieces[b], link->offsets[1]) &&
                (pair_as_window(cx, sides, (int[]){a, b}, link) || pair(cx, sides, a, b)))
                return true;
    }
    return false;
}

static int most_telling_first(const void *a, const void *b) {
    const Link *first = a, *second = b;
    if (first->is_flow != second->is_flow)
        return second->is_flow - first->is_flow;
    return first->bytes != second->bytes ? (first->bytes < second->bytes ? 1 : -1)
                                         : first->number - second->number;
}

// The fastest piece that has no partner, or -1.
static int fastest_single(const Side *side, const int *order, int count) {
    for (int i = 0; i < count; i++)
        for (int at = 0; at < side->count; at++)
            if (side->pieces[at].partner < 0 && side->pieces[at].slot == order[i])
                return at;
    return -1;
}

// Pieces that no buffer ties together may be paired in any way; one kernel may have some to spare.
static bool pair_the_rest(Context *cx, Side sides[2], const AccessList accesses[2]) {
    int orders[2][MAX_AXES], counts[2];
    for (int s = 0; s < 2; s++)
        counts[s] = order_axes(cx, sides[s].kernel, accesses[s], orders[s]);
    for (bool paired = false;; paired = true) {
        int a = fastest_single(&sides[0], orders[0], counts[0]),
            b = fastest_single(&sides[1], orders[1], counts[1]);
        if (a < 0 || b < 0)
            return !paired || a == b;
        if (pair(cx, sides, a, b))
            continue;
        // A little of the first kernel's extent may be left over, as where a column is sliced off.
        Piece *whole = &sides[0].pieces[a], *part = &sides[1].pieces[b];
        if (!sides[1].maskable || kernel_has(sides[1].kernel, HAS_REDUCE) ||
            whole->extent->lo <= part->extent->hi || whole->extent->hi / 2 > part->extent->lo)
            return false;
        open_window(cx, sides, (int[]){a, b}, 1, 0);
    }
}

// What leaves a reduction as it is, or NULL.
static Expr *neutral_term(Context *cx, const Expr *reduce) {
    DType dtype = reduce->args[0]->dtype;
    switch (reduce->detail) {
    case REDUCE_SUM: return expr_int(cx, dtype, 0);
    case REDUCE_MAX: return expr_const(cx, dtype, scalar_extreme(dtype, false));
    default: return NULL;
    }
}

// Outside its window a kernel computes with unspecified values, which no check may see.
static AxisSet maskable_axes(Context *cx, const Kernel *kernel) {
    AxisSet axes = kernel_has(kernel, HAS_CHECK) ? 0 : kernel_axes(kernel);
    EACH (reduce, kernel_reductions(cx, kernel))
        axes &= neutral_term(cx, *reduce) ? axes : ~reduced_axes(*reduce);
    return axes;
}

static Expr *mask_terms(Rewriter *rewriter, Expr *e) {
    Context *cx = rewriter->cx;
    Expr *inside = rewriter->data;
    if (e->op != OP_REDUCE || !(reduced_axes(e) & inside->axes))
        return e;
    Expr *term = expr_select(cx, inside, e->args[0], neutral_term(cx, e));
    return expr_rebuild(cx, e, &term);
}

static Kernel *over_shared_axes(Context *cx, const Side *side, const int *slots,
                                const Kernel *shared) {
    Substitution substitution = substitution_new(cx);
    ExprList windows = {0};
    EACH_AXIS (slot, kernel_axes(side->kernel)) {
        Expr *axis = index_const(cx, 0);
        for (const Piece *piece = side->pieces; piece < side->pieces + side->count; piece++) {
            if (piece->slot != slot)
                continue;
            Expr *digit = kernel_axis(cx, shared, slots[piece - side->pieces]);
            if (piece->shift) {
                digit = index_sub(cx, digit, piece->shift);
                PUSH(cx, windows, index_in_range(cx, digit, piece->extent));
                digit = index_within(cx, digit, piece->extent);
            }
            axis = index_add(cx, axis, index_mul(cx, digit, piece->weight));
        }
        if (axis != kernel_axis(cx, side->kernel, slot))
            substitution_set(&substitution, slot, axis);
    }
    Kernel *kernel = kernel_copy(cx, shared);
    kernel->stores = kernel_copy(cx, side->kernel)->stores;
    kernel_substitute(kernel, &substitution);
    EACH (inside, windows) {
        if (kernel_has(kernel, HAS_REDUCE))
            kernel_rewrite(kernel, &(Rewriter){.cx = cx, .after = mask_terms, .data = *inside});
        EACH (store, kernel->stores)
            if (store->domain & (*inside)->axes)
                store->mask = expr_binary(cx, OP_AND, store->mask, *inside);
    }
    return kernel;
}

bool align_axes(Context *cx, const Kernel *a, const Kernel *b, Kernel **matched_a,
                Kernel **matched_b) {
    enum { MOST_LINKS = 16 };
    Side sides[2] = {{a}, {b}};
    AccessList accesses[2] = {kernel_accesses(cx, a), kernel_accesses(cx, b)};
    for (Side *side = sides; side < sides + 2; side++)
        EACH_AXIS (slot, kernel_axes(side->kernel))
            side->pieces[side->count++] =
                (Piece){slot, index_const(cx, 1), side->kernel->extent[slot], NULL, -1};
    sides[0].maskable = maskable_axes(cx, a);
    sides[1].maskable = maskable_axes(cx, b);
    VEC(Link) links = {0};
    EACH (first, accesses[0])
        EACH (second, accesses[1])
            if (first->buffer->memory == second->buffer->memory)
                PUSH(cx, links,
                     (Link){{without_predicates(cx, first->offset),
                             without_predicates(cx, second->offset)},
                            {predicate_of_offset(cx, first->offset)->axes,
                             predicate_of_offset(cx, second->offset)->axes},
                            MIN(first->bytes, second->bytes),
                            first->is_store != second->is_store,
                            links.count});
    SORT(links, most_telling_first);
    for (int i = 0; i < MIN(links.count, MOST_LINKS); i++)
        while (pair_by_link(cx, sides, &links.items[i]))
            continue;
    if (!pair_the_rest(cx, sides, accesses))
        return false;
    Kernel shared = {0};
    int slots[2][MAX_AXES];
    for (int s = 0; s < 2; s++) {
        for (int at = 0; at < sides[s].count; at++) {
            const Piece *piece = &sides[s].pieces[at];
            bool is_new = s == 0 || piece->partner < 0;
            slots[s][at] = is_new ? shared.axis_count : slots[0][piece->partner];
            if (is_new)
                kernel_add_axis(cx, &shared,
                                piece->shift ? sides[1].pieces[piece->partner].extent
                                             : piece->extent);
        }
    }
    *matched_a = over_shared_axes(cx, &sides[0], slots[0], &shared);
    *matched_b = over_shared_axes(cx, &sides[1], slots[1], &shared);
    return true;
}
