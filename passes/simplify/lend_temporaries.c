// An external step changes a copy of its argument. Where that is a temporary which nothing reads
// later, the step takes the temporary's own memory, and the copy goes.
#include "ir/routine.h"
#include "ir/uses.h"
#include "passes/passes.h"
#include "passes/simplify/simplify.h"

// The call that can take over what the kernel copies, or NULL.
static Kernel *borrower(Context *cx, const Uses *uses, const Kernel *copy) {
    const Buffer *source = wholly_copied_buffer(cx, copy);
    if (!source || source->kind != BUFFER_TEMPORARY ||
        copy->stores.items->buffer->kind != BUFFER_TEMPORARY)
        return NULL;
    IntList writers = use_of(uses, copy->stores.items->buffer)->writers,
            readers = use_of(uses, source)->readers;
    return writers.count == 2 && readers.items[readers.count - 1] == writers.items[0] &&
                   call_of(uses->steps.items[writers.items[1]], ROUTINE_EXTERNAL)
               ? uses->steps.items[writers.items[1]]
               : NULL;
}

void lend_temporaries(Context *cx, Plan *plan) {
    if (!ANY(kernel, plan->kernels, call_of(*kernel, ROUTINE_EXTERNAL)))
        return;
    Uses uses = find_uses(cx, plan);
    plan->kernels.count = 0;
    EACH (kernel, uses.steps) {
        Kernel *call = borrower(cx, &uses, *kernel);
        if (!call) {
            PUSH(cx, plan->kernels, *kernel);
            continue;
        }
        // reuse_buffers gives the two one address.
        Buffer *changed = (*kernel)->stores.items->buffer;
        changed->replaces = wholly_copied_buffer(cx, *kernel);
        EACH_OPERAND (view, kernel_inputs(call))
            view->buffer = view->buffer == changed ? changed->replaces : view->buffer;
    }
}
