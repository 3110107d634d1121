// The tensors of a launch are kept in order of address. That order seldom changes between launches,
// so the check takes time in proportion to their number.
#include "runtime/overlap.h"

#include "ir/index.h"
#include "runtime/instance.h"

typedef struct {
    uintptr_t start, bytes;
    uintptr_t distance; // from the first element of the input that owns its storage
    const Buffer *buffer;
    int position;
    bool has_gaps;
} Footprint;

struct Footprints {
    const Graph *graph;
    int count;
    Footprint items[];
};

static void add_input(Footprints *all, const Signature *signature, const int64_t *symbols,
                      int position) {
    fxcc_port port = describe_port(signature, symbols, true, position);
    // Unsigned, since a graph may declare a tensor larger than any that a launch could bring.
    uintptr_t span = 1, elements = 1;
    for (int d = 0; d < port.rank; d++) {
        if (!port.sizes[d])
            return;
        span += (uintptr_t)(port.sizes[d] - 1) * (uintptr_t)port.strides[d];
        elements *= port.strides[d] ? (uintptr_t)port.sizes[d] : 1;
    }
    const Buffer *buffer = signature->inputs.items[position].view.buffer;
    uintptr_t size = (uintptr_t)dtype_size(buffer->dtype);
    int64_t origin = size_evaluate(buffer->origin, symbols).i;
    all->items[all->count++] = (Footprint){.bytes = span * size,
                                           .distance = (uintptr_t)(port.offset - origin) * size,
                                           .buffer = buffer,
                                           .position = position,
                                           .has_gaps = elements < span};
}

Footprints *measure_footprints(Context *cx, const Signature *signature, const int64_t *symbols) {
    size_t most = (size_t)signature->inputs.count + (size_t)signature->outputs.count;
    Footprints *all = heap_alloc(cx, 1, sizeof *all + most * sizeof(Footprint));
    all->graph = signature->graph;
    for (int i = 0; i < signature->inputs.count; i++)
        if (signature->inputs.items[i].view.buffer)
            add_input(all, signature, symbols, i);
    for (int i = 0; i < signature->outputs.count; i++) {
        fxcc_port port = describe_port(signature, symbols, false, i);
        if (port.owner_output == i && port.storage_bytes)
            all->items[all->count++] =
                (Footprint){.bytes = port.storage_bytes,
                            .buffer = signature->outputs.items[i].view.buffer,
                            .position = i};
    }
    return all;
}

static bool is_input(const Footprint *tensor) {
    return tensor->buffer->kind == BUFFER_INPUT;
}

static bool is_written(const Footprint *tensor) {
    return !is_input(tensor) || tensor->buffer->is_mutated || tensor->buffer->is_donated;
}

static const char *title(Context *cx, const Footprints *all, const Footprint *tensor) {
    return is_input(tensor)
               ? format(cx, "the input '%s'", all->graph->parameters.items[tensor->position].name)
               : format(cx, "output %d", tensor->position);
}

static void locate(Context *cx, const Footprints *all, Footprint *tensor,
                   const fxcc_launch *launch) {
    void *const *addresses = is_input(tensor) ? launch->inputs : launch->outputs;
    int owner = tensor->buffer->position;
    tensor->start = (uintptr_t)addresses[tensor->position];
    if (tensor->start && tensor->start != (uintptr_t)addresses[owner] + tensor->distance)
        fail(
            cx, FAIL_ARGUMENT,
            "the graph declares %s as a view of the storage of '%s', %td bytes after it; pass such "
            "a view",
            title(cx, all, tensor), all->graph->parameters.items[owner].name,
            (ptrdiff_t)tensor->distance);
}

// `later` starts within `first`. A tensor surely holds its first element and its last.
static bool surely_overlap(const Footprint *first, const Footprint *later) {
    return first->start == later->start || !first->has_gaps ||
           (!later->has_gaps && first->start + first->bytes <= later->start + later->bytes);
}

void check_footprints(Context *cx, Footprints *all, const fxcc_launch *launch) {
    Footprint *items = all->items, *end = items + all->count;
    for (Footprint *next = items; next < end; next++) {
        locate(cx, all, next, launch);
        Footprint moved = *next, *at = next;
        for (; at > items && at[-1].start > moved.start; at--)
            *at = at[-1];
        *at = moved;
    }
    for (const Footprint *a = items; a < end; a++)
        for (const Footprint *b = a + 1; a->start && b < end && b->start < a->start + a->bytes; b++)
            if (a->buffer != b->buffer && (is_written(a) || is_written(b)) && surely_overlap(a, b))
                fail(cx, FAIL_ARGUMENT,
                     "%s, which is written, overlaps %s; give each memory of its own",
                     title(cx, all, is_written(a) ? a : b), title(cx, all, is_written(a) ? b : a));
}
