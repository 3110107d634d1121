// Removes the stores that nothing reads, and the kernels left with none.
#include "ir/routine.h"
#include "passes/passes.h"

static bool is_needed(const bool *read, const Buffer *buffer) {
    return buffer->kind != BUFFER_TEMPORARY || read[buffer->id];
}

static bool prune(Kernel *kernel, const bool *read) {
    int kept = 0;
    EACH (store, kernel->stores)
        if (is_needed(read, store->buffer))
            kernel->stores.items[kept++] = *store;
    kernel->stores.count = kept;
    EACH_OPERAND (view, kernel_outputs(kernel))
        kept += is_needed(read, view->buffer);
    return kept > 0 || call_of(kernel, ROUTINE_EXTERNAL);
}

void remove_dead_stores(Context *cx, Plan *plan) {
    bool *read = NEW_ARRAY(cx, bool, plan->buffers.count + 1);
    int first = plan->kernels.count;
    for (int i = first - 1; i >= 0; i--) {
        Kernel *kernel = plan->kernels.items[i];
        if (!prune(kernel, read))
            continue;
        EACH (buffer, kernel_reads(cx, kernel))
            read[(*buffer)->id] = true;
        plan->kernels.items[--first] = kernel;
    }
    if (first)
        plan->kernels = (KernelList){plan->kernels.items + first, plan->kernels.count - first,
                                     plan->kernels.count - first};
}
