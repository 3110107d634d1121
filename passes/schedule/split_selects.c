// A kernel that selects by position, as a concatenation does, computes every case at every point.
// Cut where the position's test changes, each half simplifies to its own case.
#include "passes/schedule/scheduler.h"

// For `axis < n` or `n - 1 < axis`, the n.
static int64_t threshold_of(const Expr *test, int *slot) {
    for (int side = 0; test->op == OP_LT && side < 2; side++) {
        const Expr *axis = test->args[side], *limit = test->args[!side];
        if (axis->op != OP_AXIS || !is_const(limit) || !is_const(axis->args[0]))
            continue;
        *slot = axis->detail;
        return limit->value.i + side;
    }
    return 0;
}

static Kernel *part_of(Context *cx, const Kernel *kernel, int slot, int64_t first, int64_t end) {
    Kernel *part = kernel_copy(cx, kernel);
    // A store that fills its buffer leaves nothing of an earlier one, so its parts need no order.
    EACH (store, part->stores)
        store->is_piece |= is_int(store->mask, 1) &&
                           kernel_extent(cx, kernel, store->domain) == store->buffer->elements;
    Substitution substitution = substitution_new(cx);
    part->extent[slot] = index_const(cx, end - first);
    substitution_set(&substitution, slot, index_offset(cx, kernel_axis(cx, part, slot), first));
    kernel_substitute(part, &substitution);
    normalize_axes(cx, part);
    return part;
}

// The axes whose points are independent: each has its own stores, and no reduction runs over them.
static AxisSet divisible_axes(const Kernel *kernel, ExprList nodes) {
    AxisSet axes = kernel_axes(kernel);
    EACH (store, kernel->stores)
        axes &= store->mode == STORE_SET && store->buffer->kind != BUFFER_INPUT ? store->domain : 0;
    EACH (node, nodes)
        axes &= (*node)->op == OP_REDUCE ? ~reduced_axes(*node) : axes;
    return axes;
}

// False where no test of a position parts the kernel fairly evenly.
static bool cut_between_cases(Context *cx, const Kernel *kernel, int fastest, Kernel *halves[2]) {
    enum { SECTOR_ELEMENTS = 16, SMALLEST_SHARE = 8 };
    ExprList nodes = kernel_nodes(cx, kernel, 0);
    AxisSet divisible = divisible_axes(kernel, nodes);
    int64_t cut = 0;
    int cut_slot = 0, slot = 0;
    double evenest = 1.0 / SMALLEST_SHARE;
    EACH (node, nodes) {
        int64_t at = threshold_of(*node, &slot), extent = at ? kernel->extent[slot]->value.i : 1;
        double share = (double)MIN(at, extent - at) / (double)extent;
        if (share <= evenest || !(divisible & AXIS_BIT(slot)) ||
            (slot == fastest && (at | extent) % SECTOR_ELEMENTS))
            continue;
        evenest = share;
        cut = at;
        cut_slot = slot;
    }
    if (!cut)
        return false;
    halves[0] = part_of(cx, kernel, cut_slot, 0, cut);
    halves[1] = part_of(cx, kernel, cut_slot, cut, kernel->extent[cut_slot]->value.i);
    return true;
}

Realized split_selects(Context *cx, const Plan *plan, const Kernel *kernel, const int *order,
                       Realized whole) {
    const double shortest = 1.5 * plan->target.rates.launch,
                 saved_by_sharing = 0.9 * plan->target.rates.launch;
    const Kernel *only = whole.kernels.count == 1 ? whole.kernels.items[0] : NULL;
    Kernel *halves[2];
    // A stencil tests many positions, but only to skip the taps beyond an edge.
    if (!only || whole.time < shortest ||
        !(only->schedule.compute_bound || only->schedule.vector == 1) ||
        stencil_loads(cx, kernel, order) || !cut_between_cases(cx, kernel, order[0], halves))
        return whole;
    Realized apart = {0};
    bool shares_grid = true;
    for (int i = 0; i < COUNT_OF(halves); i++) {
        Realized half = realize(cx, plan, halves[i]);
        apart.time += half.refusal ? INFINITY : half.time;
        EACH (part, half.kernels) {
            // A half that leaves partial sums is two kernels in turn.
            EACH (store, (*part)->stores)
                apart.time += store->buffer->id < 0 ? INFINITY : 0;
            PUSH(cx, apart.kernels, *part);
            shares_grid &= can_share_grid(cx, &plan->target, *part, apart.kernels.items[0]);
        }
    }
    apart.time -= shares_grid ? saved_by_sharing : 0;
    return apart.time < whole.time ? apart : whole;
}
