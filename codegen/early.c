// Programmatic dependent launch lets a kernel start while those before it still run. It can spend
// that time loading what they do not write, such as a product's weights, and only then wait.
#include "codegen/emitter.h"

void admit_if(Emitter *em, Admission here) {
    if (em->admission == here)
        line(em, "admit_next_kernel();");
}

void wait_for_earlier(Emitter *em) {
    if (em->launch->overlaps)
        line(em, "wait_for_earlier_kernels();");
    admit_if(em, ADMIT_AFTER_WAIT);
}

// Whether a launch that may still be running writes the buffer. The first of a chain lets the next
// in only after all before it have ended.
static bool is_pending(Context *cx, const Launch *launch, const Buffer *buffer) {
    for (; launch->is_chained; launch--)
        EACH (part, launch[-1].parts)
            if (ANY(written, kernel_writes(cx, *part), (*written)->memory == buffer->memory))
                return true;
    return false;
}

static bool is_fixed(Emitter *em, Expr *load) {
    return !(load->has & (HAS_REDUCE | HAS_SEED)) && !is_tiled(em, load->buffer, load->args[0]) &&
           !ANY(node, expr_nodes(em->cx, load, HAS_LOAD),
                (*node)->buffer && is_pending(em->cx, em->launch, (*node)->buffer));
}

bool has_early_loads(Context *cx, const Launch *launch) {
    const Kernel *kernel = launch->parts.items[0];
    const Schedule *schedule = &kernel->schedule;
    if (launch->parts.count > 1 || kernel->kind != KERNEL_LOOPS || !schedule->resident ||
        schedule->staged || schedule->cluster > 1 || schedule->preset == PRESET_TILE ||
        traversal_count(cx, kernel, schedule->inner) > 1)
        return false;
    // A block that loops over rows might have none, and would never wait.
    if (schedule->blocks != schedule_outer_groups(cx, kernel))
        return false;
    AccessList accesses = kernel_accesses(cx, kernel);
    return ANY(access, accesses,
               !access->is_store && is_major(accesses, access) &&
                   !is_pending(cx, launch, access->buffer));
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
    wait_for_earlier(em);
}
