// Updates in place. Lowering gives each state of a mutated input a buffer of its own, and copies
// the last one back. Where each state is a patch of the one before, and none is read once the next
// is being written, they can all be versions of the input, and only the patches are stored.
#include "ir/index.h"
#include "ir/walk.h"
#include "passes/passes.h"

#include "passes/simplify/simplify.h"
#include <stdlib.h>

typedef struct {
    Rewriter rewriter;
    Buffer *input, *last; // the input, and the version that the last state is copied back to
    BufferList states;    // from the last to the input
    Map ages;             // state -> one more than its place there
    Map versions;         // state -> the version of the input that takes its place
} Chain;

// The buffer whose elements the kernel stores at their own offsets, or NULL.
static Buffer *copied_buffer(const Kernel *kernel) {
    const Store *store = kernel->stores.items;
    return store && store->mode == STORE_SET && is_int(store->mask, 1) &&
                   store->value->op == OP_LOAD && store->value->args[0] == store->offset
               ? store->value->buffer
               : NULL;
}

Buffer *wholly_copied_buffer(Context *cx, const Kernel *kernel) {
    Buffer *base = copied_buffer(kernel);
    const Store *store = kernel->stores.items;
    return base && !store->is_piece && base->elements == store->buffer->elements &&
                   kernel_extent(cx, kernel, store->domain) == base->elements
               ? base
               : NULL;
}

// What the kernel's buffer equals, but for the kernel's patch and the stores of later kernels.
static Buffer *base_of(Context *cx, const Kernel *kernel) {
    return kernel->patch ? kernel->patch->base : wholly_copied_buffer(cx, kernel);
}

static bool follow_chain(Context *cx, Chain *chain, Buffer *state, const Map *first_writers) {
    while (state) {
        PUSH(cx, chain->states, state);
        map_put_int(cx, &chain->ages, state, chain->states.count);
        if (state == chain->input)
            return true;
        const Kernel *first = map_get(first_writers, state);
        // Routines have chosen their methods by the alignment.
        bool may_alias =
            state->kind == BUFFER_TEMPORARY && first && state->alignment <= chain->input->alignment;
        state = may_alias ? base_of(cx, first) : NULL;
    }
    return false;
}

// An external step may change a state that a copy has begun.
static Buffer *written_state(const Chain *chain, const Kernel *kernel) {
    EACH_OPERAND (view, kernel_outputs(kernel))
        if (map_get_int(&chain->ages, view->buffer))
            return view->buffer;
    Buffer *stored = kernel->stores.count ? kernel->stores.items[0].buffer : NULL;
    return stored && map_get_int(&chain->ages, stored) ? stored : NULL;
}

static KernelList without_copies(Context *cx, const Chain *chain, KernelList kernels,
                                 const Map *first_writers) {
    KernelList kept = {0};
    EACH (it, kernels) {
        Kernel *kernel = *it;
        const Buffer *buffer = written_state(chain, kernel);
        if (kernel->stores.count && kernel->stores.items[0].buffer == chain->last)
            continue;
        if (!buffer || map_get(first_writers, buffer) != kernel)
            PUSH(cx, kept, kernel);
        else if (kernel->patch)
            EACH (part, kernel->patch->kernels)
                PUSH(cx, kept, *part);
    }
    return kept;
}

static bool reads_nothing_overwritten(Context *cx, const Chain *chain, KernelList kernels) {
    int oldest_intact = INT32_MAX;
    EACH (kernel, kernels) {
        const Buffer *state = written_state(chain, *kernel);
        int written = state ? map_get_int(&chain->ages, state) : 0;
        int oldest = !written ? oldest_intact : (*kernel)->kind == KERNEL_CALL ? written : 0;
        EACH (buffer, kernel_reads(cx, *kernel))
            if (map_get_int(&chain->ages, *buffer) > oldest)
                return false;
        oldest_intact = written ? written : oldest_intact;
    }
    return true;
}

// A state that is only a copy of the one before needs no version of its own.
static void make_versions(Context *cx, Plan *plan, Chain *chain, KernelList kernels) {
    Map written = {0};
    EACH (kernel, kernels)
        if (written_state(chain, *kernel))
            map_add(cx, &written, written_state(chain, *kernel));
    Buffer *version = chain->input;
    for (int i = chain->states.count - 2; i >= 0; i--) {
        Buffer *state = chain->states.items[i];
        version = map_get(&written, state) ? plan_add_version(cx, plan, version) : version;
        map_put(cx, &chain->versions, state, version);
        state->memory = chain->input;
    }
}

static Buffer *aliased(const Chain *chain, Buffer *buffer) {
    Buffer *version = map_get(&chain->versions, buffer);
    return version ? version : buffer;
}

static Expr *load_aliased(Rewriter *rewriter, Expr *e) {
    return e->op == OP_LOAD
               ? expr_load(rewriter->cx, aliased((Chain *)rewriter, e->buffer), e->args[0])
               : e;
}

static void alias_states(Chain *chain, KernelList kernels) {
    EACH (it, kernels) {
        Kernel *kernel = *it;
        kernel_rewrite(kernel, &chain->rewriter);
        EACH (store, kernel->stores)
            store->buffer = aliased(chain, store->buffer);
        EACH_OPERAND (view, kernel_inputs(kernel))
            view->buffer = aliased(chain, view->buffer);
        EACH_OPERAND (view, kernel_outputs(kernel))
            view->buffer = aliased(chain, view->buffer);
        if (kernel->patch)
            alias_states(chain, kernel->patch->kernels);
    }
}

// An optimizer has thousands of chains, so each looks only at the steps that touch it.
typedef struct {
    KernelList *kernels; // by step: what now runs in its place
    Map touching;        // buffer -> an IntList of steps
    Map first_writers;
} Steps;

static void note_step(Context *cx, Steps *steps, const Kernel *kernel, int step) {
    BufferList touched[] = {kernel_reads(cx, kernel), kernel_writes(cx, kernel)};
    for (int i = 0; i < COUNT_OF(touched); i++) {
        EACH (buffer, touched[i]) {
            IntList *list = map_get(&steps->touching, *buffer);
            if (!list)
                map_put(cx, &steps->touching, *buffer, list = NEW(cx, IntList));
            PUSH(cx, *list, step);
        }
    }
    if (kernel->patch)
        EACH (part, kernel->patch->kernels)
            note_step(cx, steps, *part, step);
}

static int ascending(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static IntList steps_of(Context *cx, const Steps *steps, const Chain *chain) {
    IntList all = {0}, distinct = {0};
    for (int i = 0; i <= chain->states.count; i++) {
        const IntList *list =
            map_get(&steps->touching, i ? chain->states.items[i - 1] : chain->last);
        for (int at = 0; list && at < list->count; at++)
            PUSH(cx, all, list->items[at]);
    }
    SORT(all, ascending);
    EACH (step, all)
        if (step == all.items || *step != step[-1])
            PUSH(cx, distinct, *step);
    return distinct;
}

static void update_chain(Context *cx, Plan *plan, Steps *steps, Chain *chain) {
    IntList own = steps_of(cx, steps, chain);
    KernelList *kept = NEW_ARRAY(cx, KernelList, own.count), kernels = {0};
    for (int i = 0; i < own.count; i++) {
        kept[i] = without_copies(cx, chain, steps->kernels[own.items[i]], &steps->first_writers);
        EACH (kernel, kept[i])
            PUSH(cx, kernels, *kernel);
    }
    if (!reads_nothing_overwritten(cx, chain, kernels))
        return;
    make_versions(cx, plan, chain, kernels);
    alias_states(chain, kernels);
    for (int i = 0; i < own.count; i++)
        steps->kernels[own.items[i]] = kept[i];
}

void update_in_place(Context *cx, Plan *plan) {
    if (!ANY(buffer, plan->buffers, (*buffer)->replaces))
        return;
    int step_count = plan->kernels.count;
    Steps steps = {NEW_ARRAY(cx, KernelList, step_count)};
    for (int step = 0; step < step_count; step++) {
        Kernel *kernel = plan->kernels.items[step];
        PUSH(cx, steps.kernels[step], kernel);
        note_step(cx, &steps, kernel, step);
        EACH (store, kernel->stores)
            if (!map_get(&steps.first_writers, store->buffer))
                map_put(cx, &steps.first_writers, store->buffer, kernel);
    }
    for (int id = 0, count = plan->buffers.count; id < count; id++) {
        Buffer *last = plan->buffers.items[id];
        const Kernel *copy_back = last->replaces ? map_get(&steps.first_writers, last) : NULL;
        Chain chain = {{.cx = cx, .after = load_aliased}, last->memory, last};
        if (copy_back && follow_chain(cx, &chain, copied_buffer(copy_back), &steps.first_writers))
            update_chain(cx, plan, &steps, &chain);
    }
    plan->kernels.count = 0;
    for (int step = 0; step < step_count; step++)
        EACH (kernel, steps.kernels[step])
            PUSH(cx, plan->kernels, *kernel);
}
