// A kernel that selects by position, as a concatenation does, computes every case at every point.
// Cut where the position's test changes, each half simplifies to its own case.
#include "passes/fusion.h"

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
    Substitution substitution;
    substitution_init(cx, &substitution);
    part->extent[slot] = index_const(cx, end - first);
    substitution_set(&substitution, slot, index_offset(cx, kernel_axis(cx, part, slot), first));
    kernel_substitute(part, &substitution);
    normalize_axes(cx, part);
    return part;
}

bool cut_between_cases(Context *cx, const Kernel *kernel, int fastest, Kernel *halves[2]) {
    enum { SECTOR_ELEMENTS = 16, SMALLEST_SHARE = 8 };
    ExprList nodes = kernel_nodes(cx, kernel, 0);
    int64_t cut = 0;
    int cut_slot = 0, slot = 0;
    double evenest = 1.0 / SMALLEST_SHARE;
    EACH (node, nodes) {
        int64_t at = threshold_of(*node, &slot), extent = at ? kernel->extent[slot]->value.i : 1;
        double share = (double)MIN(at, extent - at) / (double)extent;
        if (share <= evenest || (slot == fastest && (at | extent) % SECTOR_ELEMENTS))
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
