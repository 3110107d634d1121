// Temporaries whose lifetimes do not overlap share bytes of one workspace.
#include "runtime/workspace.h"

#include "ir/executable.h"
#include "ir/index.h"
#include "ir/scalar.h"

#include <stdlib.h>

typedef struct {
    const Buffer *buffer;
    int64_t offset, bytes;
    int last_use; // of the last buffer that reuses it
} Placement;

static int largest_first(const void *a, const void *b) {
    const Placement *first = a, *second = b;
    if (first->bytes != second->bytes)
        return first->bytes < second->bytes ? 1 : -1;
    return first->buffer->id - second->buffer->id;
}

static int64_t aligned_bytes(const Buffer *buffer, int64_t elements) {
    enum { ALIGNMENT = 256 };
    return ceil_quotient(elements * dtype_size(buffer->dtype), ALIGNMENT) * ALIGNMENT;
}

int64_t place_constants(BufferList buffers, int64_t *offsets) {
    int64_t total = 0;
    EACH (buffer, buffers) {
        if (!(*buffer)->is_constant)
            continue;
        offsets[(*buffer)->id] = total;
        total += aligned_bytes(*buffer, (*buffer)->elements->value.i);
    }
    return total;
}

int *find_last_uses(Context *scratch, BufferList buffers) {
    int *last_uses = NEW_ARRAY(scratch, int, buffers.count + 1);
    EACH (it, buffers) {
        int id = ((*it)->reuses ? (*it)->reuses : *it)->id;
        last_uses[id] = MAX(last_uses[id], (*it)->last_use);
    }
    return last_uses;
}

static bool needs_memory(const Buffer *buffer) {
    return buffer->kind == BUFFER_TEMPORARY && buffer->first_use >= 0 && !buffer->is_constant &&
           !buffer->reuses;
}

bool is_lent(const Buffer *buffer, const int64_t *symbols, size_t least_loan) {
    return least_loan && needs_memory(buffer) &&
           (size_t)buffer_bytes(buffer, symbols) >= least_loan;
}

int64_t place_buffers(Context *scratch, BufferList buffers, const int64_t *symbols,
                      size_t least_loan, int64_t *offsets) {
    VEC(Placement) all = {0};
    const int *last_uses = find_last_uses(scratch, buffers);
    EACH (it, buffers) {
        const Buffer *buffer = *it;
        if (buffer->kind == BUFFER_TEMPORARY && buffer->first_use < 0)
            continue;
        int64_t elements = size_evaluate(buffer->elements, symbols).i;
        if (elements > INT64_MAX >> 24)
            fail(scratch, FAIL_MEMORY, "'%s' would hold %lld elements; use smaller sizes",
                 buffer->name, (long long)elements);
        if (needs_memory(buffer) && !is_lent(buffer, symbols, least_loan))
            PUSH(scratch, all,
                 (Placement){buffer, 0, aligned_bytes(buffer, elements), last_uses[buffer->id]});
    }
    SORT(all, largest_first);
    // The placed ones are kept in order of offset, so one sweep finds the first gap.
    int64_t total = 0;
    for (int placed = 0; placed < all.count; placed++) {
        Placement next = all.items[placed];
        for (const Placement *other = all.items;
             other < all.items + placed && other->offset < next.offset + next.bytes; other++)
            if (other->buffer->first_use <= next.last_use &&
                next.buffer->first_use <= other->last_use)
                next.offset = MAX(next.offset, other->offset + other->bytes);
        int at = placed;
        for (; at > 0 && all.items[at - 1].offset > next.offset; at--)
            all.items[at] = all.items[at - 1];
        all.items[at] = next;
        offsets[next.buffer->id] = next.offset;
        total = MAX(total, next.offset + next.bytes);
    }
    return total;
}
