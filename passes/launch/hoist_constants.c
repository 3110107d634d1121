// Moves to the front the kernels that depend on constant inputs alone. An instance runs them once,
// and keeps what the others read of their results.
#include "ir/routine.h"
#include "passes/passes.h"

static bool has_fixed_sizes(ViewList views) {
    unsigned has = 0;
    EACH_OPERAND (view, views) {
        has |= view->offset->has;
        for (int d = 0; d < view->rank; d++)
            has |= view->size[d]->has | view->stride[d]->has;
    }
    return !has;
}

// Whether it does the same at every launch, given the same operands. An index check must report
// every time.
static bool is_repeatable(Context *cx, const Kernel *kernel) {
    const Routine *routine = kernel->routine;
    unsigned has = 0;
    for (int slot = 0; slot < kernel->axis_count; slot++)
        has |= kernel->extent[slot]->has;
    if (kernel->kind == KERNEL_LOOPS)
        return !has && !kernel_nodes(cx, kernel, HAS_SYMBOL | HAS_SEED | HAS_CHECK).count;
    for (int slot = 0; routine && slot < routine->row->attribute_count; slot++)
        has |= routine->attributes[slot]->has;
    return !has && routine && !call_of(kernel, ROUTINE_EXTERNAL) &&
           has_fixed_sizes(kernel_inputs(kernel)) && has_fixed_sizes(kernel_outputs(kernel));
}

static bool all_fixed(BufferList buffers, const bool *varies) {
    return !ANY(buffer, buffers, varies[(*buffer)->id] || (*buffer)->elements->has);
}

// A buffer with one writer that varies makes its other writers vary, so this may take a few rounds.
static bool *find_varying_kernels(Context *cx, const Plan *plan, bool *varies) {
    bool *kernel_varies = NEW_ARRAY(cx, bool, plan->kernels.count + 1);
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (int i = 0; i < plan->kernels.count; i++) {
            const Kernel *kernel = plan->kernels.items[i];
            BufferList writes = kernel_writes(cx, kernel);
            if (kernel_varies[i] || (is_repeatable(cx, kernel) && all_fixed(writes, varies) &&
                                     all_fixed(kernel_reads(cx, kernel), varies)))
                continue;
            has_changed = kernel_varies[i] = true;
            EACH (buffer, writes)
                varies[(*buffer)->id] = true;
        }
    }
    return kernel_varies;
}

void hoist_constants(Context *cx, Plan *plan) {
    bool *varies = NEW_ARRAY(cx, bool, plan->buffers.count + 1), has_constants = false;
    EACH (it, plan->buffers) {
        const Buffer *buffer = *it;
        bool is_marked = has_role(plan, buffer, INPUT_CONSTANT);
        if (is_marked && buffer->is_mutated)
            fail(cx, FAIL_ARGUMENT, "the graph writes '%s'; do not mark it as constant",
                 plan->graph->parameters.items[buffer->position].name);
        has_constants |= is_marked;
        varies[buffer->id] |= buffer->kind != BUFFER_TEMPORARY && !is_marked;
        if (buffer->replaces)
            varies[buffer->replaces->id] = true;
    }
    if (!has_constants)
        return;
    const bool *kernel_varies = find_varying_kernels(cx, plan, varies);
    KernelList ordered = {0};
    for (int i = 0; i < plan->kernels.count; i++)
        if (!kernel_varies[i])
            PUSH(cx, ordered, plan->kernels.items[i]);
    plan->setup_kernels = ordered.count;
    for (int i = 0; i < plan->kernels.count; i++) {
        if (!kernel_varies[i])
            continue;
        PUSH(cx, ordered, plan->kernels.items[i]);
        EACH (buffer, kernel_reads(cx, plan->kernels.items[i]))
            (*buffer)->is_constant = (*buffer)->kind == BUFFER_TEMPORARY && !varies[(*buffer)->id];
    }
    plan->kernels = ordered;
}
