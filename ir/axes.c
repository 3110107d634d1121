// A kernel's axes in a normal form, and their order in memory.
#include "ir/axes.h"

#include <math.h>

// The factor of the axis among the terms of `index`, leaving aside what lies inside other atoms.
static Expr *direct_stride(Context *cx, Expr *index, const Expr *axis) {
    Expr *stride = index_const(cx, 0);
    bool many = index->op == OP_SUM;
    for (int i = 0; i < (many ? index->count : 1); i++) {
        Expr *term = many ? index->args[i] : index;
        bool holds = term == axis;
        for (int j = 0; term->op == OP_PRODUCT && j < term->count; j++)
            holds |= term->args[j] == axis;
        Expr *factor = holds ? index_stride(cx, term, axis->detail) : NULL;
        if (holds && !factor)
            return NULL;
        stride = holds ? index_add(cx, stride, index_scale(cx, factor, many ? index->coefs[i] : 1))
                       : stride;
    }
    return stride;
}

static bool split_for(Context *cx, Kernel *kernel, const Expr *division) {
    EACH_AXIS (slot, division->args[0]->axes) {
        Expr *stride = direct_stride(cx, division->args[0], kernel_axis(cx, kernel, slot)),
             *extent = kernel->extent[slot];
        Expr *low =
            stride && stride->lo > 0 ? index_exact_div(cx, division->args[1], stride) : NULL;
        Expr *high = low && low->lo > 0 && !is_int(low, 1) && low != extent
                         ? index_exact_div(cx, extent, low)
                         : NULL;
        if (!high || high->lo < 1)
            continue;
        Substitution substitution = substitution_new(cx);
        kernel->extent[slot] = high;
        substitution_set(&substitution, slot,
                         index_add(cx, index_mul(cx, kernel_axis(cx, kernel, slot), low),
                                   kernel_add_axis(cx, kernel, low)));
        kernel_substitute(kernel, &substitution);
        return true;
    }
    return false;
}

static bool split_any(Context *cx, Kernel *kernel, ExprList nodes) {
    enum { MOST_AXES = 12 };
    if (__builtin_popcount(kernel_axes(kernel)) >= MOST_AXES || kernel->axis_count == MAX_AXES)
        return false;
    return ANY(node, nodes,
               ((*node)->op == OP_QUOTIENT || (*node)->op == OP_MODULO) &&
                   split_for(cx, kernel, *node));
}

// The whole index expressions: those that are operands of something other than a sum or a product.
static ExprList index_roots(Context *cx, const Kernel *kernel, ExprList nodes) {
    ExprList roots = {0};
    Map seen = {0};
    EACH (store, kernel->stores)
        if (map_add(cx, &seen, store->offset))
            PUSH(cx, roots, store->offset);
    EACH (node, nodes)
        for (int i = 0; (*node)->op != OP_SUM && (*node)->op != OP_PRODUCT && i < (*node)->count;
             i++)
            if ((*node)->args[i]->dtype == DT_INDEX && (*node)->args[i]->axes &&
                map_add(cx, &seen, (*node)->args[i]))
                PUSH(cx, roots, (*node)->args[i]);
    return roots;
}

static bool separates(AxisSet set, int a, int b) {
    return (set >> a & 1) != (set >> b & 1);
}

static bool move_together(Context *cx, const Kernel *kernel, ExprList nodes, ExprList roots,
                          int high, int low) {
    EACH (store, kernel->stores)
        if (separates(store->domain, high, low) || separates(store->offset->axes, high, low))
            return false;
    EACH (root, roots) {
        if (!((*root)->axes & (AXIS_BIT(high) | AXIS_BIT(low))))
            continue;
        Expr *slow = direct_stride(cx, *root, kernel_axis(cx, kernel, high)),
             *fast = direct_stride(cx, *root, kernel_axis(cx, kernel, low));
        if (!slow || !fast || slow != index_mul(cx, fast, kernel->extent[low]))
            return false;
    }
    return !ANY(node, nodes, (*node)->op == OP_REDUCE && separates(reduced_axes(*node), high, low));
}

// Finds runs of axes that move together, and gives each run one of the first slots.
static void join_axes(Context *cx, Kernel *kernel, ExprList nodes) {
    AxisSet axes = kernel_axes(kernel), joined = 0;
    ExprList roots = index_roots(cx, kernel, nodes);
    int above[MAX_AXES], count = 0;
    for (int slot = 0; slot < MAX_AXES; slot++)
        above[slot] = slot;
    EACH_AXIS (low, axes) {
        EACH_AXIS (high, axes & ~joined & ~AXIS_BIT(low)) {
            int top = high;
            while (above[top] != top)
                top = above[top];
            if (top != low && above[low] == low &&
                move_together(cx, kernel, nodes, roots, high, low))
                joined |= AXIS_BIT(above[low] = high);
        }
    }
    if (!joined && axes == (AxisSet)(((uint64_t)1 << kernel->axis_count) - 1))
        return;
    Substitution substitution = substitution_new(cx);
    Expr *extents[MAX_AXES];
    EACH_AXIS (low, axes & ~joined) {
        extents[count] = kernel->extent[low];
        for (int at = low; above[at] != at; at = above[at]) {
            extents[count] = index_mul(cx, extents[count], kernel->extent[above[at]]);
            substitution_set(&substitution, above[at], index_const(cx, 0));
        }
        substitution_set(&substitution, low, index_axis(cx, count, extents[count]));
        count++;
    }
    kernel_substitute(kernel, &substitution);
    for (kernel->axis_count = 0; kernel->axis_count < count; kernel->axis_count++)
        kernel->extent[kernel->axis_count] = extents[kernel->axis_count];
}

void normalize_axes(Context *cx, Kernel *kernel) {
    ExprList nodes = kernel_nodes(cx, kernel, 0);
    while (split_any(cx, kernel, nodes))
        nodes = kernel_nodes(cx, kernel, 0);
    join_axes(cx, kernel, nodes);
}

void drop_unused_axes(Context *cx, Kernel *kernel) {
    AxisSet used = 0;
    EACH (store, kernel->stores)
        used |= store->domain | store->value->all_axes | store->offset->all_axes |
                store->mask->all_axes;
    EACH_AXIS (slot, kernel_axes(kernel) & ~used)
        kernel->extent[slot] = index_const(cx, 1);
}

AxisSet divisible_axes(Context *cx, const Kernel *kernel) {
    AxisSet axes = kernel_axes(kernel);
    EACH (store, kernel->stores)
        axes &= store->mode == STORE_SET && store->buffer->kind != BUFFER_INPUT ? store->domain : 0;
    EACH (reduce, kernel_reductions(cx, kernel))
        axes &= ~reduced_axes(*reduce);
    return axes;
}

bool fills_buffer(Context *cx, const Kernel *kernel, const Store *store) {
    return store->mode == STORE_SET && is_int(store->mask, 1) &&
           kernel_extent(cx, kernel, store->domain) == store->buffer->elements;
}

Kernel *kernel_part(Context *cx, const Kernel *kernel, int slot, int64_t first, int64_t end) {
    Kernel *part = kernel_copy(cx, kernel);
    // A store that fills its buffer leaves nothing of an earlier one, so its parts need no order.
    EACH (store, part->stores)
        store->is_piece |= fills_buffer(cx, kernel, store);
    Substitution substitution = substitution_new(cx);
    part->extent[slot] = index_const(cx, end - first);
    substitution_set(&substitution, slot, index_offset(cx, kernel_axis(cx, part, slot), first));
    kernel_substitute(part, &substitution);
    return part;
}

Kernel *unroll_axis(Context *cx, const Kernel *kernel, int slot) {
    Kernel *unrolled = kernel_part(cx, kernel, slot, 0, 1);
    for (int64_t at = 1; at < kernel->extent[slot]->lo; at++)
        EACH (store, kernel_part(cx, kernel, slot, at, at + 1)->stores)
            PUSH(cx, unrolled->stores, *store);
    normalize_axes(cx, unrolled);
    return unrolled;
}

int order_axes(Context *cx, const Kernel *kernel, AccessList accesses, int *order) {
    double votes[MAX_AXES][MAX_AXES]; // for the first being faster than the second
    AxisSet axes = kernel_axes(kernel);
    int count = 0;
    EACH_AXIS (a, axes)
        EACH_AXIS (b, axes)
            votes[a][b] = 0;
    EACH (access, accesses) {
        double strides[MAX_AXES];
        EACH_AXIS (slot, axes)
            strides[slot] = planned_stride(cx, access->offset, slot);
        // A scattered store wastes more than a scattered load, and an atomic one much more.
        EACH_AXIS (a, axes)
            EACH_AXIS (b, axes)
                if (strides[a] > 0 &&
                    (strides[a] < strides[b] ||
                     (strides[a] == 1 && strides[b] == 0 && access->offset->axes & AXIS_BIT(b))))
                    votes[a][b] += access->bytes * (access->is_atomic  ? 16
                                                    : access->is_store ? 1.5
                                                                       : 1);
    }
    for (AxisSet left = axes; left; left &= ~AXIS_BIT(order[count++])) {
        double least = INFINITY;
        EACH_AXIS (a, left) {
            double against = 0;
            EACH_AXIS (b, left)
                against = fmax(against, votes[b][a] - votes[a][b]);
            if (against <= least) {
                least = against;
                order[count] = a;
            }
        }
    }
    return count;
}

Expr *offset_in_order(Context *cx, const Kernel *kernel, const int *order, AxisSet axes) {
    Expr *offset = index_const(cx, 0);
    for (int i = __builtin_popcount(kernel_axes(kernel)) - 1; i >= 0; i--)
        if (axes & AXIS_BIT(order[i]))
            offset = index_add(cx, index_mul(cx, offset, kernel->extent[order[i]]),
                               kernel_axis(cx, kernel, order[i]));
    return offset;
}

// A last block of neighbours is moved back to end with the axis, and strided points past its end
// repeat the last, so that every block reads alike. Neither stores anything twice.
Kernel *block_axis(Context *cx, const Kernel *kernel, int slot, int size, bool is_strided) {
    Kernel *blocked = kernel_copy(cx, kernel);
    Expr *extent = kernel->extent[slot], *width = index_const(cx, size);
    blocked->extent[slot] = index_ceil_div(cx, extent, width);
    blocked->stores.count = 0;
    blocked->layout = NULL;
    Expr *own = index_scale(cx, kernel_axis(cx, blocked, slot), is_strided ? 1 : size);
    Expr *start = is_strided ? own : index_min(cx, own, index_sub(cx, extent, width));
    for (int i = 0; i < size; i++) {
        Expr *at = is_strided ? index_add(cx, start, index_scale(cx, blocked->extent[slot], i))
                              : index_offset(cx, start, i);
        Expr *is_own = is_strided     ? index_less(cx, at, extent)
                       : i + 1 < size ? expr_unary(cx, OP_NOT, index_less(cx, at, own))
                                      : expr_bool(cx, true);
        Kernel *point = kernel_copy(cx, kernel);
        Substitution substitution = substitution_new(cx);
        substitution_set(&substitution, slot,
                         is_strided ? index_min(cx, at, index_offset(cx, extent, -1)) : at);
        kernel_substitute(point, &substitution);
        EACH (store, point->stores) {
            store->mask = expr_binary(cx, OP_AND, store->mask, is_own);
            PUSH(cx, blocked->stores, *store);
        }
    }
    return blocked;
}
