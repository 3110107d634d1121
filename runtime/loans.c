// Memory that a launch takes from the host when it reaches a tensor, and lets go of once it is past
// it. Prepare lists these events in order, and a launch runs the steps between them.
#include "runtime/instance.h"
#include "runtime/workspace.h"

#include <stdlib.h>

// In the order in which they come between two steps. An heir reuses lent memory.
typedef enum { RELEASE, BORROW, INHERIT } Action;

typedef struct {
    int step; // which it comes before
    Action action;
    int buffer, port; // the port is -1 for a temporary
    size_t bytes;
} Event;

typedef struct Loans {
    int count;
    Event events[];
} Loans;

static int earliest_first(const void *a, const void *b) {
    const Event *first = a, *second = b;
    if (first->step != second->step)
        return first->step - second->step;
    return first->action != second->action ? (int)first->action - (int)second->action
                                           : first->buffer - second->buffer;
}

// The host needs an input afterwards if the graph changes it or returns a view of it.
static bool *find_kept_inputs(Context *cx, const Signature *signature) {
    bool *kept = NEW_ARRAY(cx, bool, signature->buffers.count + 1);
    EACH (buffer, signature->buffers)
        kept[(*buffer)->id] = (*buffer)->is_mutated;
    EACH (port, signature->outputs)
        if (port->view.buffer)
            kept[port->view.buffer->id] = true;
    return kept;
}

Loans *plan_loans(Context *cx, const Signature *signature, const int64_t *symbols, size_t least) {
    const int *last_uses = find_last_uses(cx, signature->buffers);
    const bool *kept = find_kept_inputs(cx, signature);
    size_t most = 2 * (size_t)signature->buffers.count + (size_t)signature->inputs.count;
    Loans *loans = heap_alloc(cx, 1, sizeof *loans + most * sizeof(Event));
    Event *next = loans->events;
    EACH (it, signature->buffers) {
        const Buffer *buffer = *it;
        size_t bytes = (size_t)buffer_bytes(buffer, symbols);
        bool is_temporary = is_lent(buffer, symbols, least);
        if (is_temporary || buffer->kind == BUFFER_OUTPUT)
            *next++ = (Event){MAX(buffer->first_use, 0), BORROW, buffer->id,
                              is_temporary ? -1 : buffer->position, bytes};
        if (is_temporary)
            *next++ = (Event){last_uses[buffer->id] + 1, RELEASE, buffer->id, -1, bytes};
        if (buffer->reuses && is_lent(buffer->reuses, symbols, least))
            *next++ = (Event){buffer->first_use, INHERIT, buffer->id};
    }
    for (int i = 0; i < host_input_count(signature->graph); i++) {
        const Buffer *buffer = signature->inputs.items[i].view.buffer;
        if (buffer && !kept[buffer->id] && (size_t)buffer_bytes(buffer, symbols) >= least)
            *next++ = (Event){last_uses[buffer->id] + 1, RELEASE, buffer->id, i};
    }
    loans->count = (int)(next - loans->events);
    qsort(loans->events, (size_t)loans->count, sizeof(Event), earliest_first);
    return loans;
}

static void *borrow(Context *cx, const fxcc_lender *lender, const Event *event) {
    void *memory = lender->lend(lender->data, event->port, event->bytes);
    if (!memory && event->bytes)
        fail(cx, FAIL_MEMORY, "the host lent no memory for a tensor of %zu bytes", event->bytes);
    if ((uintptr_t)memory % PACKET_BYTES)
        fail(cx, FAIL_ARGUMENT, "the host lent memory that is not aligned");
    return memory;
}

static void run_span(Context *cx, fxcc_instance *instance, Run *span, int end) {
    if (end <= span->first_step)
        return;
    span->end_step = end;
    instance->device->backend->run(cx, instance->device, span);
    span->first_step = end;
}

void run_with_loans(Context *cx, fxcc_instance *instance, const Run *run) {
    const Loans *loans = instance->loans;
    const fxcc_lender *lender = run->lender;
    Buffer *const *buffers = run->executable->signature.buffers.items;
    void **addresses = instance->addresses;
    Run span = *run;
    for (int i = 0; loans && i < loans->count; i++) {
        const Event *event = &loans->events[i];
        run_span(cx, instance, &span, MIN(event->step, run->end_step));
        if (event->action == RELEASE)
            lender->release(lender->data, event->port, addresses[event->buffer]);
        else if (event->action == BORROW)
            addresses[event->buffer] = borrow(cx, lender, event);
        else
            addresses[event->buffer] = addresses[buffers[event->buffer]->reuses->id];
    }
    run_span(cx, instance, &span, run->end_step);
}
