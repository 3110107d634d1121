// Uses what lowering had to assume of the symbols. Where a guard says that s0 == s3 * s4, the
// kernels say s3 * s4 for s0, so that one size has one form and indices over it simplify.
#include "ir/index.h"
#include "ir/walk.h"
#include "passes/passes.h"

// The symbol that `side` is a multiple of, and in `meaning` the product that `other` makes it.
static Expr *solve(Context *cx, Expr *side, Expr *other, Expr **meaning) {
    bool is_scaled = side->op == OP_SUM && side->count == 1 && !side->value.i && side->coefs[0] > 0;
    Expr *symbol = is_scaled ? side->args[0] : side;
    if (symbol->op != OP_SYMBOL)
        return NULL;
    *meaning = index_exact_div(cx, other, index_const(cx, is_scaled ? side->coefs[0] : 1));
    return *meaning && (*meaning)->op == OP_PRODUCT && !expr_contains(cx, *meaning, symbol) ? symbol
                                                                                            : NULL;
}

static void rewrite_all(Rewriter *rewriter, Expr **items, int count) {
    for (int i = 0; items && i < count; i++)
        items[i] = items[i] ? rewrite(rewriter, items[i]) : NULL;
}

static void rewrite_views(Rewriter *rewriter, ViewList views) {
    EACH_OPERAND (view, views) {
        rewrite_all(rewriter, view->size, view->rank);
        rewrite_all(rewriter, view->stride, view->rank);
        rewrite_all(rewriter, &view->offset, 1);
    }
}

static void replace_symbol(Context *cx, Plan *plan, Expr *symbol, Expr *meaning) {
    Rewriter rewriter = {.cx = cx};
    map_put(cx, &rewriter.done, symbol, meaning);
    EACH (buffer, plan->buffers)
        rewrite_all(&rewriter, &(*buffer)->elements, 1);
    EACH (it, plan->kernels) {
        Kernel *kernel = *it;
        kernel_rewrite(kernel, &rewriter);
        rewrite_all(&rewriter, kernel->extent, kernel->axis_count);
        rewrite_all(&rewriter, kernel->layout, kernel->axis_count);
        if (kernel->kind == KERNEL_CALL) {
            rewrite_views(&rewriter, kernel_inputs(kernel));
            rewrite_views(&rewriter, kernel_outputs(kernel));
        }
    }
}

void use_equalities(Context *cx, Plan *plan) {
    Map replaced = {0};
    for (int i = 0; i < cx->guards.count; i++) {
        const Expr *guard = cx->guards.items[i];
        for (int side = 0; side < 2 && guard->op == OP_EQ && guard->args[0]->dtype == DT_INDEX;
             side++) {
            Expr *meaning, *symbol = solve(cx, guard->args[side], guard->args[!side], &meaning);
            if (symbol && map_add(cx, &replaced, symbol))
                replace_symbol(cx, plan, symbol, meaning);
        }
    }
}
