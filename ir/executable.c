// Takes what runs out of a plan, so that the compilation can be freed.
#include "ir/index.h"
#include "ir/plan.h"

static Step step_of(Context *cx, const Launch *launch) {
    Step step = *launch;
    step.call = launch->threads ? NULL : launch->parts.items[0]->routine;
    step.kind = !step.call ? STEP_KERNEL : step.call->arguments ? STEP_EXTERNAL : STEP_CALL;
    EACH (part, launch->parts)
        EACH (store, (*part)->stores)
            if (store->mode != STORE_SET && store->mode != STORE_PARTIAL)
                PUSH(cx, step.atomics, store->buffer->memory);
    return step;
}

Executable executable_of(Context *cx, Plan *plan) {
    Binding binding = {cx->examples, plan->input_alignment, plan->has_loose_outputs};
    Executable made = {plan->target, plan->forced_schedule, binding, .guards = cx->guards};
    made.ranges = cx->symbols;
    made.signature = (Signature){plan->graph, plan->roles, {0}, plan->inputs, plan->outputs};
    made.setup_steps = plan->setup_launches;
    EACH (buffer, plan->buffers) {
        bool is_live = (*buffer)->kind != BUFFER_TEMPORARY || (*buffer)->first_use >= 0;
        (*buffer)->id = is_live ? made.signature.buffers.count : -1;
        if (is_live)
            PUSH(cx, made.signature.buffers, *buffer);
    }
    for (int node = 0; node < plan->graph->nodes.count; node++) {
        const char *text = map_get(&plan->check_messages, &plan->graph->nodes.items[node]);
        if (text)
            PUSH(cx, made.check_messages, (CheckMessage){node, text});
    }
    EACH (launch, plan->launches)
        PUSH(cx, made.steps, step_of(cx, launch));
    return made;
}

bool executable_serves(const Executable *executable, Binding binding) {
    const Symbol *ranges = executable->ranges.items;
    for (int i = 0; i < executable->ranges.count; i++)
        if (binding.symbols[i] < ranges[i].lo || binding.symbols[i] > ranges[i].hi)
            return false;
    for (int i = 0; i < executable->signature.inputs.count; i++)
        if (binding.alignment[i] != executable->binding.alignment[i])
            return false;
    return EVERY(guard, executable->guards, size_evaluate(*guard, binding.symbols).i) &&
           binding.has_loose_outputs == executable->binding.has_loose_outputs;
}

int64_t buffer_bytes(const Buffer *buffer, const int64_t *symbols) {
    int64_t bytes, elements = size_evaluate(buffer->elements, symbols).i;
    return __builtin_mul_overflow(elements, dtype_size(buffer->dtype), &bytes) ? INT64_MAX : bytes;
}
