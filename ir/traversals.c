// A kernel whose points need the results of its reductions traverses the inner side several
// times. This finds what each traversal computes, and what a thread must hold from one to the next.
#include "ir/mapping.h"

static int traversal_of(const Store *store) {
    return MAX(store->value->traversal, MAX(store->offset->traversal, store->mask->traversal));
}

int traversal_count(Context *cx, const Kernel *kernel, AxisSet inner) {
    int count = 0;
    EACH (store, kernel->stores)
        count = MAX(count, traversal_of(store) + ((store->domain & inner) != 0));
    return count;
}

int store_traversal(const Store *store, AxisSet inner, int traversals) {
    if (!(store->domain & inner))
        return -1;
    // A traversal may load what an earlier one did, so memory that the kernel reads is written
    // last.
    return store->buffer->kind == BUFFER_INPUT ? traversals - 1 : traversal_of(store);
}

ExprList traversal_roots(Context *cx, const Kernel *kernel, AxisSet inner, int traversal) {
    ExprList roots = {0}, reductions = kernel_reductions(cx, kernel);
    int traversals = traversal_count(cx, kernel, inner);
    EACH (reduce, reductions)
        for (int i = 0; (*reduce)->traversal == traversal && i < (*reduce)->count; i++)
            PUSH(cx, roots, (*reduce)->args[i]);
    EACH (store, kernel->stores) {
        if (store_traversal(store, inner, traversals) != traversal)
            continue;
        PUSH(cx, roots, store->value);
        PUSH(cx, roots, store->offset);
        PUSH(cx, roots, store->mask);
    }
    return roots;
}

typedef struct {
    Context *cx;
    AxisSet inner;
    bool lean;
    int traversal;
    Map made;   // node -> one more than the traversal that first computed it
    Map seen;   // in this traversal
    Map places; // node -> one more than its place in `held`
    HeldList held;
} Holder;

// A widened or scaled load, or narrow float, is best held as that.
static bool is_cheap(const Expr *e, AxisSet inner, int budget) {
    if (e->op == OP_LOAD || !(e->axes & inner) || is_narrow(e->dtype))
        return true;
    if (!(e->has & (HAS_LOAD | HAS_SEED)) && !is_float(e->dtype))
        return true;
    int varying = 0;
    budget -= expr_cost(e);
    for (int i = 0; i < e->count; i++) {
        varying += (e->args[i]->axes & inner) != 0;
        if (budget < 0 || varying > 1 || !is_cheap(e->args[i], inner, budget))
            return false;
    }
    return true;
}

static void visit(Holder *holder, Expr *e) {
    Context *cx = holder->cx;
    if (!(e->axes & holder->inner) || !map_add(cx, &holder->seen, e))
        return;
    int made = map_get_int(&holder->made, e) - 1;
    if (made < 0)
        map_put_int(cx, &holder->made, e, holder->traversal + 1);
    if (made >= 0 &&
        (e->op == OP_LOAD || (!holder->lean && e->dtype != DT_INDEX &&
                              (is_narrow(e->dtype) || !is_cheap(e, holder->inner, 1))))) {
        if (!map_get_int(&holder->places, e)) {
            PUSH(cx, holder->held, (Held){e, made, 0});
            map_put_int(cx, &holder->places, e, holder->held.count);
        }
        holder->held.items[map_get_int(&holder->places, e) - 1].last = holder->traversal;
        return;
    }
    for (int i = 0; i < e->count; i++)
        visit(holder, e->args[i]);
}

HeldList held_values(Context *cx, const Kernel *kernel, AxisSet inner, bool lean) {
    Holder holder = {.cx = cx, .inner = inner, .lean = lean};
    for (int traversals = traversal_count(cx, kernel, inner); holder.traversal < traversals;
         holder.traversal++) {
        ExprList roots = traversal_roots(cx, kernel, inner, holder.traversal);
        holder.seen = (Map){0};
        EACH (root, roots)
            visit(&holder, *root);
    }
    return holder.held;
}

int held_bytes(HeldList held) {
    int most = 0;
    EACH (start, held) {
        int bytes = 0;
        EACH (other, held)
            if (other->first <= start->first && other->last > start->first)
                bytes += other->value->op == OP_LOAD || is_narrow(other->value->dtype)
                             ? dtype_size(other->value->dtype)
                             : MAX(dtype_size(other->value->dtype), 4);
        most = MAX(most, bytes);
    }
    return most;
}

int reduce_state_bytes(const Expr *reduce) {
    int value = MAX(dtype_size(reduce->dtype), 4);
    switch (reduce->detail) {
    case REDUCE_ARGMAX:
    case REDUCE_ARGMIN: return 2 * MAX(value, reduce->args[1]->hi > INT32_MAX ? 8 : 4);
    case REDUCE_MOMENTS:
    case REDUCE_SUM_EXP: return 3 * value;
    case REDUCE_ARGMAX_EXP: return reduce->args[ARGMAX_EXP_POSITION]->hi > INT32_MAX ? 24 : 16;
    default: return value;
    }
}

int split_state_bytes(const Expr *reduce, int cells) {
    return shared_array_bytes(reduce_state_bytes(reduce), cells);
}
