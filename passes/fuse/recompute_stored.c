// Inlining decides before fusion, when it cannot see what else a reader will load or compute. A
// result that it kept is dropped here, if its readers have most of its operands at hand.
#include "ir/dots.h"
#include "ir/uses.h"
#include "passes/fuse/fuse.h"

typedef struct {
    Rewriter rewriter;
    const Kernel *definition;
} Recomputer;

static Expr *recompute_load(Rewriter *rewriter, Expr *e) {
    const Kernel *definition = ((Recomputer *)rewriter)->definition;
    return e->op == OP_LOAD && e->buffer == definition->stores.items->buffer
               ? read_definition(rewriter->cx, definition, e->args[0])
               : e;
}

Kernel *definition_of(Context *cx, const Kernel *writer, const Store *store) {
    if (!fills_buffer(cx, writer, store) || store->is_piece ||
        store->value->has & (HAS_REDUCE | HAS_SEED))
        return NULL;
    Kernel *definition = kernel_copy(cx, writer);
    definition->stores.items[0] = *store;
    definition->stores.count = 1;
    definition->layout = NEW_ARRAY(cx, Expr *, MAX_AXES);
    EACH_AXIS (slot, store->domain) {
        Expr *stride = definition->layout[slot] = index_stride(cx, store->offset, slot);
        if (!stride || stride->lo <= 0)
            return NULL;
    }
    return definition;
}

static void forget_boundaries(Plan *plan, const Buffer *buffer) {
    int kept = 0;
    EACH (boundary, plan->boundaries)
        if (boundary->buffer != buffer)
            plan->boundaries.items[kept++] = *boundary;
    plan->boundaries.count = kept;
}

// Drops the store numbered `at` of the step, if that is estimated to be clearly faster.
static bool try_recomputing(Context *cx, Plan *plan, const Uses *uses, int step, int at) {
    enum { MOST_READERS = 3 };
    const Kernel *writer = plan->kernels.items[step];
    const Store *store = &writer->stores.items[at];
    const Use *use = use_of(uses, store->buffer);
    if (store->buffer->kind != BUFFER_TEMPORARY || use->writers.count != 1 ||
        store->value->has & HAS_CHECK || use->readers.count > MOST_READERS ||
        planned_bytes(cx, store->buffer) < launch_as_bytes(&plan->target) / 4)
        return false;
    Recomputer recomputer = {{.cx = cx, .after = recompute_load}, definition_of(cx, writer, store)};
    if (!recomputer.definition)
        return false;
    int steps[MOST_READERS + 1] = {step}, count = 1;
    Kernel *changed[MOST_READERS + 1] = {kernel_copy(cx, writer)};
    for (int i = at + 1; i < writer->stores.count; i++)
        changed[0]->stores.items[i - 1] = writer->stores.items[i];
    changed[0]->stores.count--;
    drop_unused_axes(cx, changed[0]);
    EACH (reader, use->readers) {
        const Kernel *kernel = plan->kernels.items[*reader];
        if (kernel->kind != KERNEL_LOOPS || has_dots(kernel) ||
            reads_last_until(cx, uses, recomputer.definition) <= *reader)
            return false;
        Kernel *copy = changed[count] = kernel_copy(cx, kernel);
        steps[count++] = *reader;
        kernel_rewrite(copy, &recomputer.rewriter);
        EACH (it, copy->stores)
            it->origin = origin_after(cx, store->origin, it->origin);
    }
    double bytes = 0, before = 0, after = 0;
    for (int i = 0; i < count; i++)
        bytes += kernel_bytes(cx, changed[i]) - kernel_bytes(cx, plan->kernels.items[steps[i]]);
    for (int i = 0; i < count; i++) {
        if (bytes >= 0 || find_hazard(cx, changed[i]))
            return false;
        normalize_axes(cx, changed[i]);
        if (realized(cx, plan, changed[i])->refusal)
            return false;
        after += changed[i]->realized->time;
        before += realized(cx, plan, plan->kernels.items[steps[i]])->time;
    }
    if (after > 0.97 * before)
        return false;
    for (int i = 0; i < count; i++)
        plan->kernels.items[steps[i]] = changed[i];
    forget_boundaries(plan, store->buffer);
    return true;
}

void recompute_stored(Context *cx, Plan *plan) {
    Uses uses = find_uses(cx, plan);
    // From the last, since a recomputation gives new readers to the earlier results that it reads.
    for (int step = plan->kernels.count - 1; step >= 0; step--)
        for (int at = plan->kernels.items[step]->stores.count - 1; at >= 0; at--)
            if (plan->kernels.items[step]->stores.count > 1 &&
                !has_dots(plan->kernels.items[step]) && try_recomputing(cx, plan, &uses, step, at))
                uses = find_uses(cx, plan);
}
