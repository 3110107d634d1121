// Where an output is only a copy of a library's result, in the same layout, that result becomes the
// output. Such a copy is left when a graph asks for the layout that the library wanted anyway.
#include "ir/uses.h"
#include "passes/passes.h"

static Buffer *copied_result(const Uses *uses, const Kernel *kernel) {
    const Store *store = kernel->stores.items;
    if (!kernel->layout || store->buffer->kind != BUFFER_OUTPUT || store->value->op != OP_LOAD ||
        store->value->args[0] != store->offset)
        return NULL;
    Buffer *output = store->buffer, *result = store->value->buffer;
    const Use *use = use_of(uses, output);
    bool is_so = result->kind == BUFFER_TEMPORARY && result->is_laid &&
                 result->elements == output->elements && result->alignment <= output->alignment &&
                 use->writers.count == 1 && !use->readers.count;
    return is_so ? result : NULL;
}

void adopt_outputs(Context *cx, Plan *plan) {
    Uses uses = find_uses(cx, plan);
    plan->kernels.count = 0;
    EACH (kernel, uses.steps) {
        Buffer *result = copied_result(&uses, *kernel);
        if (!result) {
            plan->kernels.items[plan->kernels.count++] = *kernel;
            continue;
        }
        Buffer *output = (*kernel)->stores.items->buffer;
        result->kind = BUFFER_OUTPUT;
        result->position = output->position;
        output->kind = BUFFER_TEMPORARY;
        EACH (port, plan->outputs)
            if (port->view.buffer == output)
                port->view.buffer = result;
    }
}
