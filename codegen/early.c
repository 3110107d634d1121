// Programmatic dependent launch lets a kernel start while those before it still run. A product
// spends that time loading its weights, which no launch writes, and only then waits.
#include "codegen/emitter.h"

static bool is_fixed(Emitter *em, Expr *load) {
    const Plan *plan = em->plan;
    bool is_so =
        !(load->has & (HAS_REDUCE | HAS_SEED)) && !is_tiled(em, load->buffer, load->args[0]);
    EACH (node, expr_nodes(em->cx, load, HAS_LOAD)) {
        const Buffer *buffer = (*node)->buffer;
        is_so &= !buffer || (buffer->kind == BUFFER_INPUT && !buffer->is_mutated) ||
                 (buffer->is_constant && em->launch >= plan->launches.items + plan->setup_launches);
    }
    return is_so;
}

void fetch_and_wait(Emitter *em, ExprList roots) {
    ExprList all = pending_loads(em, roots, 0), by_step = {0}, by_row = {0};
    EACH (load, all)
        if (is_fixed(em, *load) && ((*load)->axes & BY_INNER || !((*load)->axes & BY_ELEMENT)))
            PUSH(em->cx, *((*load)->axes & BY_INNER ? &by_step : &by_row), *load);
    // A kernel that loops loads nothing early: on an H100, prefetching into L2 only slowed it.
    if (em->schedule->resident)
        fetch_loads(em, by_step, false);
    EACH (load, by_row)
        value(em, *load);
    line(em, "wait_for_earlier_kernels();");
}
