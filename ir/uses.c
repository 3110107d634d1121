// The table of uses, and the one statement of the hazards between steps.
#include "ir/uses.h"

#include "ir/routine.h"

#include <limits.h>

static bool stores_piece(const Kernel *kernel, const Buffer *buffer) {
    EACH (store, kernel->stores)
        if (store->buffer == buffer)
            return store->is_piece;
    return false;
}

Uses find_uses(Context *cx, const Plan *plan) {
    int count = plan->kernels.count;
    Uses uses = {
        {arena_copy(cx, (void *)plan->kernels.items, (size_t)count, sizeof(Kernel *)), count},
        NEW_ARRAY(cx, BufferList, count),
        NEW_ARRAY(cx, BufferList, count),
        NEW_ARRAY(cx, int, count),
        NEW_ARRAY(cx, Use, plan->buffers.count + 1),
        plan->buffers.count};
    for (int id = 0; id <= uses.buffer_count; id++)
        uses.by_buffer[id].replaced_at = INT_MAX;
    for (int step = 0, external = -1; step < count; step++) {
        const Kernel *kernel = uses.steps.items[step];
        bool is_external = call_of(kernel, ROUTINE_EXTERNAL);
        uses.follows[step] = is_external ? external : -1;
        external = is_external ? step : external;
        uses.reads[step] = kernel_reads(cx, kernel);
        uses.writes[step] = kernel_writes(cx, kernel);
        EACH (buffer, uses.reads[step])
            PUSH(cx, uses.by_buffer[(*buffer)->id].readers, step);
        EACH (buffer, uses.writes[step]) {
            Use *use = &uses.by_buffer[(*buffer)->id];
            PUSH(cx, use->writers, step);
            if (!stores_piece(kernel, *buffer))
                PUSH(cx, use->whole_writers, step);
            Use *replaced = (*buffer)->replaces ? &uses.by_buffer[(*buffer)->replaces->id] : NULL;
            if (replaced)
                replaced->replaced_at = MIN(replaced->replaced_at, step);
        }
    }
    return uses;
}

const Use *use_of(const Uses *uses, const Buffer *buffer) {
    return &uses->by_buffer[MIN(buffer->id, uses->buffer_count)];
}

Kernel *sole_writer(const Uses *uses, const Buffer *buffer) {
    IntList writers = use_of(uses, buffer)->writers;
    return writers.count == 1 ? uses->steps.items[writers.items[0]] : NULL;
}

bool is_observed(const Uses *uses, const Buffer *buffer) {
    return buffer->kind != BUFFER_TEMPORARY || use_of(uses, buffer)->readers.count;
}

// A step may read what it writes or replaces; whoever makes it so sees to the order of its threads.
static void add_others(Context *cx, IntList *found, IntList steps, int self, int end) {
    for (int i = 0; i < steps.count && steps.items[i] < end; i++)
        if (steps.items[i] != self)
            PUSH(cx, *found, steps.items[i]);
}

IntList steps_before(Context *cx, const Uses *uses, int step) {
    IntList found = {0};
    // Ranks must meet in one order, and a custom op may have effects that the graph does not show.
    if (uses->follows[step] >= 0)
        PUSH(cx, found, uses->follows[step]);
    EACH (buffer, uses->reads[step])
        add_others(cx, &found, use_of(uses, *buffer)->writers, step, INT_MAX);
    EACH (buffer, uses->writes[step]) {
        const Use *use = use_of(uses, *buffer);
        bool is_piece = stores_piece(uses->steps.items[step], *buffer);
        add_others(cx, &found, is_piece ? use->whole_writers : use->writers, step, step);
        if (!(*buffer)->replaces)
            continue;
        const Use *replaced = use_of(uses, (*buffer)->replaces);
        add_others(cx, &found, replaced->writers, step, INT_MAX);
        add_others(cx, &found, replaced->readers, step, INT_MAX);
    }
    return found;
}

int reads_last_until(Context *cx, const Uses *uses, const Kernel *kernel) {
    int until = INT_MAX;
    EACH (buffer, kernel_reads(cx, kernel))
        until = MIN(until, use_of(uses, *buffer)->replaced_at);
    return until;
}
