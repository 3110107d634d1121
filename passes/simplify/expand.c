// Expands loads through their definitions, within a budget.
#include "passes/simplify/expand.h"

#include "ir/axes.h"

enum { MOST_NESTED = 48, MOST_NODES = 200 };

static const Kernel *definition_of(Expander *x, const Buffer *buffer) {
    Context *cx = x->rewriter.cx;
    Kernel *kernel = map_get(&x->definitions, buffer);
    if (!kernel) {
        kernel = sole_writer(&x->uses, buffer);
        if (!kernel || !kernel->layout || kernel->stores.items->value->has & HAS_REDUCE ||
            x->nesting == MOST_NESTED || (x->is_for_use && is_narrow(buffer->dtype)))
            return NULL;
        kernel = kernel_copy(cx, kernel);
        x->nesting++;
        kernel->stores.items->value = expand(x, kernel->stores.items->value);
        x->nesting--;
        map_put(cx, &x->definitions, buffer, kernel);
    }
    return kernel_nodes(cx, kernel, 0).count <= MOST_NODES ? kernel : NULL;
}

// Drops a choice that sets the first point of an axis apart, if the general rule gives the same
// there. `diff` with a `prepend` makes one.
static Expr *without_first_case(Context *cx, Expr *choice) {
    Expr *test = choice->args[0], *zero = index_const(cx, 0);
    EACH (axis, expr_nodes(cx, test, 0)) {
        int slot = (*axis)->detail;
        Expr *later = (*axis)->op == OP_AXIS && test->axes == (*axis)->axes
                          ? substitute_axis(cx, test, slot, index_offset(cx, *axis, 1))
                          : test;
        if (!is_const(later))
            continue;
        Expr *general = choice->args[later->value.i ? 1 : 2];
        if (substitute_axis(cx, general, slot, zero) == substitute_axis(cx, choice, slot, zero))
            return general;
    }
    return choice;
}

static Expr *expand_node(Rewriter *rewriter, Expr *e) {
    Expander *x = (Expander *)rewriter;
    const Kernel *definition = e->op == OP_LOAD ? definition_of(x, e->buffer) : NULL;
    if (definition)
        return read_definition(rewriter->cx, definition, e->args[0]);
    if (x->is_for_use)
        return e;
    return e->op == OP_WITHIN   ? e->args[0]
           : e->op == OP_SELECT ? without_first_case(rewriter->cx, e)
                                : e;
}

Expander *expander_new(Context *cx, const Plan *plan) {
    return CLONE(cx, (Expander){{.cx = cx, .after = expand_node}, find_uses(cx, plan)});
}

Expr *expand(Expander *x, Expr *e) {
    return rewrite(&x->rewriter, e);
}

Expr *expand_view(Expander *x, View view) {
    return expand(x, view_read(x->rewriter.cx, view, NULL));
}
