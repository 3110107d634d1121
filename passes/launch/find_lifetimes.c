// Finds the span of launches in which each buffer is live.
#include "passes/passes.h"

static void touch(BufferList buffers, int launch) {
    EACH (it, buffers) {
        Buffer *buffer = *it, *memory = buffer->memory;
        buffer->first_use = buffer->first_use < 0 ? launch : buffer->first_use;
        memory->first_use = memory->first_use < 0 ? launch : memory->first_use;
        buffer->last_use = memory->last_use = launch;
    }
}

void find_lifetimes(Context *cx, Plan *plan) {
    EACH (buffer, plan->buffers)
        (*buffer)->first_use = (*buffer)->last_use = -1;
    for (int i = 0; i < plan->launches.count; i++) {
        EACH (kernel, plan->launches.items[i].parts) {
            touch(kernel_reads(cx, *kernel), i);
            touch(kernel_writes(cx, *kernel), i);
        }
    }
}
