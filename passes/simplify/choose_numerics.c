// Decides where arithmetic may be a little inexact. It looks at the graph before anything is fused,
// so a value is the same in every kernel that computes it.
#include "ir/index.h"
#include "ir/scan_sort.h"
#include "ir/walk.h"
#include "passes/passes.h"

// Whether an ulp in a float operand can change the result by a whole step.
static bool is_discontinuous(const Expr *e) {
    if (e->op == OP_REDUCE)
        return e->count > 1;
    if (e->count == 0 || !is_float(e->args[e->count - 1]->dtype))
        return false;
    return !is_float(e->dtype) || e->op == OP_BITCAST || e->op == OP_FLOOR_DIV ||
           e->op == OP_FMOD || e->op == OP_REMAINDER || e->op == OP_FLOOR || e->op == OP_CEIL ||
           e->op == OP_TRUNC || e->op == OP_ROUND;
}

static Expr *keep_exact(Rewriter *rewriter, Expr *e) {
    if (e->op != OP_MUL || !is_float(e->dtype))
        return e;
    Expr *exact = expr_apply(rewriter->cx, OP_MUL_ROUNDED, e->args);
    expr_name(exact, e->name, e->is_part);
    return exact;
}

static Expr *allow_fast_division(Rewriter *rewriter, Expr *e) {
    if (e->op != OP_DIV || e->dtype != DT_F32 || e->args[0]->op == OP_RESULT)
        return e;
    return expr_apply(rewriter->cx, OP_DIV_FAST, e->args);
}

static bool is_unit(const Expr *e) {
    return is_real(e, 1) || is_real(e, -1);
}

// Adds to `delicate` the values and the memories whose last digits matter even near zero. Those of
// a value that is only added to 1 do not, nor those of its root: 1 + erf(x), 1 - tanh(x)^2.
static void find_delicate(Context *cx, const Kernel *kernel, Map *delicate) {
    EACH (store, kernel->stores)
        if (store->buffer->memory->kind != BUFFER_TEMPORARY || store->mode != STORE_SET ||
            map_get(delicate, store->buffer->memory))
            map_add(cx, delicate, store->value);
    ExprList nodes = kernel_nodes(cx, kernel, 0);
    for (int i = nodes.count - 1; i >= 0; i--) {
        const Expr *e = nodes.items[i];
        bool adds_one =
            (e->op == OP_ADD || e->op == OP_SUB) && (is_unit(e->args[0]) || is_unit(e->args[1]));
        bool passes_on = e->op == OP_LOAD || (e->op == OP_MUL && e->args[0] == e->args[1]);
        if (adds_one || (passes_on && !map_get(delicate, e)))
            continue;
        if (e->op == OP_LOAD)
            map_add(cx, delicate, e->buffer->memory);
        for (int arg = 0; arg < e->count; arg++)
            map_add(cx, delicate, e->args[arg]);
    }
}

static Expr *allow_coarse_functions(Rewriter *rewriter, Expr *e) {
    if ((e->op != OP_ERF && e->op != OP_TANH) || e->dtype != DT_F32 || map_get(rewriter->data, e))
        return NULL;
    Expr *coarse = expr_unary(rewriter->cx, e->op == OP_ERF ? OP_COARSE_ERF : OP_COARSE_TANH,
                              rewrite(rewriter, e->args[0]));
    expr_name(coarse, e->name, e->is_part);
    return coarse;
}

static bool needs_exactness(Context *cx, const Kernel *kernel, const bool *decides) {
    const ScanSort *work = kernel->scan_sort;
    if (kernel->kind != KERNEL_LOOPS)
        return work && (work->places.buffer || decides[work->values.buffer->id]);
    return decides[kernel->stores.items[0].buffer->memory->id] ||
           ANY(node, kernel_nodes(cx, kernel, 0), is_discontinuous(*node));
}

void choose_numerics(Context *cx, Plan *plan) {
    bool *decides = NEW_ARRAY(cx, bool, plan->buffers.count + 1); // an integer depends on it
    int *uses = NEW_ARRAY(cx, int, plan->buffers.count + 1);
    Map delicate = {0};
    for (int i = plan->kernels.count - 1; i >= 0; i--) {
        Kernel *kernel = plan->kernels.items[i];
        bool exact = needs_exactness(cx, kernel, decides);
        EACH (access, kernel_accesses(cx, kernel)) {
            if (access->is_store)
                continue;
            decides[access->buffer->memory->id] |= exact;
            if (kernel->kind != KERNEL_LOOPS)
                map_add(cx, &delicate, access->buffer->memory);
            uses[access->buffer->id] +=
                kernel->kind != KERNEL_LOOPS || access->offset->axes != kernel_axes(kernel) ? 2 : 1;
        }
        find_delicate(cx, kernel, &delicate);
        kernel_rewrite(kernel, &(Rewriter){.cx = cx,
                                           .before = exact ? NULL : allow_coarse_functions,
                                           .after = exact ? keep_exact : allow_fast_division,
                                           .data = &delicate});
        // In x - max(x), contracting the product x would leave the maximum short of zero.
        EACH (store, kernel->stores)
            if (uses[store->buffer->id] > 1 || store->buffer->kind != BUFFER_TEMPORARY)
                store->value = keep_exact(&(Rewriter){.cx = cx}, store->value);
    }
}
