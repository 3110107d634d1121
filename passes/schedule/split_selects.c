// A kernel that selects by position, as a concatenation does, computes every case at every point.
// Cut where the position's test changes, each half simplifies to its own case. The halves are
// then two kernels, or, where they have work in common, one that does both at each point.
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

// False where no test of a position parts the kernel fairly evenly.
static bool cut_between_cases(Context *cx, const Kernel *kernel, int fastest, Kernel *halves[2]) {
    enum { SECTOR_ELEMENTS = 16, SMALLEST_SHARE = 8 };
    ExprList nodes = kernel_nodes(cx, kernel, 0);
    AxisSet divisible = divisible_axes(cx, kernel);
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
    halves[0] = kernel_part(cx, kernel, cut_slot, 0, cut);
    halves[1] = kernel_part(cx, kernel, cut_slot, cut, kernel->extent[cut_slot]->value.i);
    return true;
}

// NULL unless the halves have one shape, and either load much of the same or are a map's only
// cases.
static Kernel *folded_together(Context *cx, Kernel *const halves[2], int fastest) {
    EACH_AXIS (slot, kernel_axes(halves[0]) | kernel_axes(halves[1]))
        if (halves[0]->extent[slot] != halves[1]->extent[slot])
            return NULL;
    Kernel *both = kernel_copy(cx, halves[0]);
    EACH (store, halves[1]->stores)
        PUSH(cx, both->stores, *store);
    Kernel *quarters[2];
    bool is_plain =
        !kernel_has(both, HAS_REDUCE) && !cut_between_cases(cx, both, fastest, quarters);
    if (!is_plain &&
        kernel_bytes(cx, both) > 0.9 * (kernel_bytes(cx, halves[0]) + kernel_bytes(cx, halves[1])))
        return NULL;
    normalize_axes(cx, both);
    return both;
}

static Realized realize_apart(Context *cx, const Plan *plan, Kernel *const halves[2]) {
    const double saved_by_sharing = 0.9 * plan->target.rates.launch;
    Realized apart = {0};
    bool shares_grid = true;
    for (int i = 0; i < 2; i++) {
        normalize_axes(cx, halves[i]);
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
    return apart;
}

Realized split_selects(Context *cx, const Plan *plan, const Kernel *kernel, const int *order,
                       Realized whole) {
    const Kernel *only = whole.kernels.count == 1 ? whole.kernels.items[0] : NULL;
    Kernel *halves[2];
    // A stencil tests many positions, but only to skip the taps beyond an edge.
    if (!only || whole.time < 1.5 * plan->target.rates.launch ||
        !cut_between_cases(cx, kernel, order[0], halves) || stencil_loads(cx, kernel, order))
        return whole;
    Kernel *both = folded_together(cx, halves, order[0]);
    Realized best = both ? realize(cx, plan, both) : whole;
    best = !best.refusal && best.time < whole.time ? best : whole;
    if (!only->schedule.compute_bound && only->schedule.vector > 1)
        return best;
    Realized apart = realize_apart(cx, plan, halves);
    return apart.time < best.time ? apart : best;
}
