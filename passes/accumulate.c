// A scatter that adds is a base and then atomic additions. Where its result is only added to
// something else, the additions can go straight into that sum, and the base need not be stored.
#include "ir/index.h"
#include "passes/passes.h"

typedef struct {
    KernelList writers;
    int readers;
} Use;

static bool is_accumulator(Context *cx, const Use *use) {
    if (use->readers != 1 || use->writers.count < 2)
        return false;
    EACH (it, use->writers) {
        const Kernel *kernel = *it;
        const Store *store = kernel->stores.items;
        bool is_base = it == use->writers.items;
        if (kernel->routine || store->mode != (is_base ? STORE_SET : STORE_ADD) || store->is_piece)
            return false;
        if (is_base && (!is_int(store->mask, 1) || store->domain != kernel_axes(kernel) ||
                        kernel_extent(cx, kernel, store->domain) != store->buffer->elements))
            return false;
        BufferList reads = kernel_reads(cx, kernel);
        EACH (buffer, reads)
            if ((*buffer)->is_mutated)
                return false;
    }
    return true;
}

// The base is now the whole of its buffer, which lets it be inlined.
static void declare_layout(Context *cx, Kernel *base) {
    base->layout = NEW_ARRAY(cx, Expr *, MAX_AXES);
    EACH_AXIS (slot, kernel_axes(base))
        base->layout[slot] = index_stride(cx, base->stores.items->offset, slot);
}

static void absorb_additions(Context *cx, Kernel *sum, Use *uses) {
    const Store *store = sum->stores.items;
    if (!sum->layout || store->value->op != OP_ADD || !is_float(store->buffer->dtype) ||
        uses[store->buffer->id].writers.count != 1)
        return;
    for (int side = 0; side < 2; side++) {
        const Expr *load = store->value->args[side], *other = store->value->args[!side];
        if (load->op != OP_LOAD || other->op != OP_LOAD || other->buffer == load->buffer ||
            load->args[0] != store->offset || load->buffer->kind != BUFFER_TEMPORARY ||
            load->buffer->elements != store->buffer->elements ||
            !is_accumulator(cx, &uses[load->buffer->id]))
            continue;
        KernelList *writers = &uses[load->buffer->id].writers;
        for (Kernel **addition = writers->items + 1; addition < writers->items + writers->count;
             addition++) {
            (*addition)->stores.items->buffer = store->buffer;
            PUSH(cx, uses[store->buffer->id].writers, *addition);
        }
        writers->count = 1;
        declare_layout(cx, writers->items[0]);
        sum->layout = NULL;
    }
}

void join_accumulators(Context *cx, Plan *plan) {
    bool adds = false;
    EACH (kernel, plan->kernels)
        EACH (store, (*kernel)->stores)
            adds |= store->mode == STORE_ADD;
    if (!adds)
        return;
    Use *uses = NEW_ARRAY(cx, Use, plan->buffers.count + 1);
    Map targets = {0}; // an addition -> the buffer that it first had
    EACH (kernel, plan->kernels) {
        BufferList reads = kernel_reads(cx, *kernel), writes = kernel_writes(cx, *kernel);
        EACH (buffer, reads)
            uses[(*buffer)->id].readers++;
        EACH (buffer, writes)
            PUSH(cx, uses[(*buffer)->id].writers, *kernel);
        map_put(cx, &targets, *kernel, writes.items[0]);
    }
    EACH (kernel, plan->kernels)
        if (!(*kernel)->routine)
            absorb_additions(cx, *kernel, uses);
    KernelList ordered = {0};
    EACH (kernel, plan->kernels) {
        const Buffer *target = map_get(&targets, *kernel);
        if (!(*kernel)->routine && (*kernel)->stores.items->buffer != target)
            continue;
        PUSH(cx, ordered, *kernel);
        EACH (writer, uses[target->id].writers)
            if (!(*writer)->routine && map_get(&targets, *writer) != target)
                PUSH(cx, ordered, *writer);
    }
    plan->kernels = ordered;
}
