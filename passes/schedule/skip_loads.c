// A load that only one side of a selection needs is skipped where the other side is taken, if whole
// packets agree on the side.
#include "passes/schedule/scheduler.h"

typedef struct {
    Context *cx;
    const Expr *select;
    int side;
    Map reached;
} Search;

static void reach(Search *search, Expr *e) {
    if (!(e->has & HAS_LOAD) || !map_add(search->cx, &search->reached, e))
        return;
    for (int i = 0; i < e->count; i++)
        if (e != search->select || i != search->side)
            reach(search, e->args[i]);
}

static bool skip_side(Context *cx, Kernel *kernel, Expr *select, int side, AxisSet fastest) {
    Search search = {cx, select, side};
    Walk arm = {0};
    EACH (store, kernel->stores) {
        reach(&search, store->value);
        reach(&search, store->offset);
        reach(&search, store->mask);
    }
    walk_add_shallow(cx, &arm, select->args[side]);
    // A reduction needs its operands at every point, whichever side is taken there.
    EACH (node, arm.nodes)
        if ((*node)->op == OP_REDUCE)
            reach(&search, *node);
    Expr *zero = index_const(cx, 0), *one = index_const(cx, 1);
    Expr *predicate = index_within(
        cx, expr_select(cx, select->args[0], side == 1 ? zero : one, side == 1 ? one : zero), one);
    Rewriter rewriter = {.cx = cx};
    EACH (node, arm.nodes) {
        Expr *e = *node;
        // A bad index is reported even where its value goes unused.
        if (e->op == OP_LOAD && e->axes & fastest && !(select->args[0]->axes & ~e->axes) &&
            !(e->has & (HAS_WITHIN | HAS_CHECK)) && !(select->args[side]->has & HAS_CHECK) &&
            !e->buffer->is_mutated && !map_get(&search.reached, e))
            map_put(cx, &rewriter.done, e,
                    expr_load(cx, e->buffer, index_add(cx, e->args[0], predicate)));
    }
    bool found = rewriter.done.count;
    if (found)
        kernel_rewrite(kernel, &rewriter);
    return found;
}

void skip_loads(Context *cx, Kernel *kernel, int fastest) {
    enum { MOST_SELECTIONS = 16 };
    ExprList nodes = kernel_nodes(cx, kernel, HAS_LOAD);
    for (int i = 0, tried = 0; i < nodes.count && tried < MOST_SELECTIONS; i++) {
        Expr *e = nodes.items[i];
        if (e->op != OP_SELECT || !(e->axes & AXIS_BIT(fastest)) ||
            e->args[0]->axes & AXIS_BIT(fastest) || e->args[0]->has & HAS_WITHIN)
            continue;
        tried++;
        if (skip_side(cx, kernel, e, 1, AXIS_BIT(fastest)) ||
            skip_side(cx, kernel, e, 2, AXIS_BIT(fastest))) {
            nodes = kernel_nodes(cx, kernel, HAS_LOAD);
            i = -1;
        }
    }
}
