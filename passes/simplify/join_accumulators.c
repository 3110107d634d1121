// A scatter that adds is a base and then atomic additions. Where its result is only added to
// something else, the additions can go straight into that sum, and the base need not be stored.
#include "ir/index.h"
#include "ir/uses.h"
#include "passes/passes.h"

typedef struct {
    Uses uses;
    KernelList *additions; // by buffer: those that go into it, once its first writer has run
    Map moved;
} Joiner;

// Whether only the step `sum` reads the buffer, and the additions into it can wait until then.
static bool is_accumulator(Context *cx, const Joiner *j, const Buffer *buffer, int sum) {
    const Use *use = use_of(&j->uses, buffer);
    if (buffer->kind != BUFFER_TEMPORARY || use->readers.count != 1 ||
        !j->additions[buffer->id].count)
        return false;
    const Kernel *base = j->uses.steps.items[use->writers.items[0]];
    const Store *store = base->stores.items;
    if (store->mode != STORE_SET || store->is_piece || !is_int(store->mask, 1) ||
        store->domain != kernel_axes(base) ||
        kernel_extent(cx, base, store->domain) != buffer->elements)
        return false;
    return EVERY(addition, j->additions[buffer->id],
                 (*addition)->stores.items->mode == STORE_ADD &&
                     reads_last_until(cx, &j->uses, *addition) > sum);
}

// The base is now the whole of its buffer, which lets it be inlined.
static void declare_layout(Context *cx, Kernel *base) {
    base->layout = NEW_ARRAY(cx, Expr *, MAX_AXES);
    EACH_AXIS (slot, kernel_axes(base))
        base->layout[slot] = index_stride(cx, base->stores.items->offset, slot);
}

static void absorb_additions(Context *cx, Joiner *j, int step) {
    Kernel *sum = j->uses.steps.items[step];
    const Store *store = sum->stores.items;
    if (!sum->layout || store->value->op != OP_ADD || !is_float(store->buffer->dtype) ||
        use_of(&j->uses, store->buffer)->writers.count != 1)
        return;
    for (int side = 0; side < 2; side++) {
        const Expr *load = store->value->args[side], *other = store->value->args[!side];
        if (load->op != OP_LOAD || other->op != OP_LOAD || other->buffer == load->buffer ||
            load->args[0] != store->offset || load->buffer->elements != store->buffer->elements ||
            !is_accumulator(cx, j, load->buffer, step))
            continue;
        EACH (addition, j->additions[load->buffer->id]) {
            (*addition)->stores.items->buffer = store->buffer;
            PUSH(cx, j->additions[store->buffer->id], *addition);
            map_add(cx, &j->moved, *addition);
        }
        j->additions[load->buffer->id].count = 0;
        declare_layout(cx, j->uses.steps.items[use_of(&j->uses, load->buffer)->writers.items[0]]);
        sum->layout = NULL;
    }
}

void join_accumulators(Context *cx, Plan *plan) {
    Joiner j = {find_uses(cx, plan), NEW_ARRAY(cx, KernelList, plan->buffers.count)};
    for (int step = 0; step < plan->kernels.count; step++) {
        Kernel *kernel = plan->kernels.items[step];
        if (kernel->kind != KERNEL_LOOPS)
            continue;
        const Buffer *buffer = j.uses.writes[step].items[0];
        if (use_of(&j.uses, buffer)->writers.items[0] != step)
            PUSH(cx, j.additions[buffer->id], kernel);
        else
            absorb_additions(cx, &j, step);
    }
    plan->kernels = (KernelList){0};
    EACH (kernel, j.uses.steps) {
        if (map_get(&j.moved, *kernel))
            continue;
        PUSH(cx, plan->kernels, *kernel);
        EACH (store, (*kernel)->stores)
            EACH (addition, j.additions[store->buffer->id])
                if (map_get(&j.moved, *addition))
                    PUSH(cx, plan->kernels, *addition);
    }
}
