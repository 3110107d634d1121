// Inlining: a pointwise result is recomputed by its readers wherever that costs less than storing
// it. What is kept may still never reach memory, if fusion merges it with all of them.
#include "ir/dots.h"
#include "ir/uses.h"
#include "passes/schedule/schedule.h"
#include "passes/simplify/simplify.h"

#include <limits.h>

enum { MAX_INLINED_NODES = 400, MAX_INLINED_DEPTH = MAX_DEPTH / 3, MAX_COPIED_NODES = 1200 };

// How a buffer is read, before any inlining.
typedef struct {
    int loads;
    double points;            // at which it is read
    double repeats;           // of those, the ones beyond its elements, less what hoisting saves
    bool is_scattered;        // some read is not of each element at most once
    bool is_needed;           // a routine reads it
    bool is_product;          // a generated product writes it
    int activation_rows;      // above zero where it is a generated product's activations
    const Kernel *definition; // set where it is inlined
    int until;                // the step that overwrites what the definition reads
} Reading;

typedef struct {
    Rewriter rewriter;
    const Reading *readings;
    int step;
    Store *store;
} Inliner;

// An 8-bit factor is widened as it is loaded.
static const Expr *loaded(const Expr *factor) {
    return factor->op == OP_CAST ? factor->args[0] : factor;
}

static void count_reads(Context *cx, const Kernel *kernel, Reading *readings) {
    EACH_OPERAND (view, kernel_inputs(kernel))
        readings[view->buffer->id].is_needed = true;
    double points = planned(cx, kernel_extent(cx, kernel, kernel_axes(kernel)));
    const Expr *weight = NULL;
    if (has_dots(kernel)) {
        Expr *const *factors = kernel_reductions(cx, kernel).items[0]->args;
        weight = loaded(factors[DOT_WEIGHT]);
        readings[kernel->stores.items->buffer->id].is_product = true;
        readings[loaded(factors[DOT_ACTIVATION])->buffer->id].activation_rows =
            kernel_dots(cx, kernel).rows ? 2 : 1;
    }
    EACH (load, kernel_loads(cx, kernel)) {
        Reading *use = &readings[(*load)->buffer->id];
        Expr *offset = (*load)->args[0];
        double distinct = planned(cx, kernel_extent(cx, kernel, offset->axes)),
               elements = planned(cx, (*load)->buffer->elements);
        use->loads++;
        use->points += distinct * predicated_share(cx, offset);
        use->repeats += *load == weight ? 0 : (points - distinct) / HOISTING;
        use->is_scattered |= points > elements || offset->has & (HAS_LOAD | HAS_WITHIN);
    }
}

static Expr *inline_load(Rewriter *rewriter, Expr *e) {
    const Inliner *inliner = (Inliner *)rewriter;
    const Reading *use = e->op == OP_LOAD ? &inliner->readings[e->buffer->id] : NULL;
    // A read does not move into the store that overwrites it either; fusion merges what is safe.
    if (!use || !use->definition || use->until <= inliner->step)
        return e;
    inliner->store->origin =
        origin_after(rewriter->cx, use->definition->stores.items->origin, inliner->store->origin);
    return read_definition(rewriter->cx, use->definition, e->args[0]);
}

// Whether each element of a packet has an index of its own to check and follow.
static bool gathers_elements(Context *cx, const Kernel *kernel) {
    EACH (node, kernel_nodes(cx, kernel, 0))
        EACH_AXIS (slot, (*node)->op == OP_CHECKED ? (*node)->axes : 0)
            if (is_int(kernel->layout[slot], 1))
                return true;
    return false;
}

// The costs are in bytes moved, of which one is worth about ten instructions.
static bool is_worth_inlining(Context *cx, const Plan *plan, const Kernel *kernel,
                              const Reading *use, int readers) {
    int nodes = kernel_nodes(cx, kernel, 0).count;
    const Store *store = kernel->stores.items;
    double elements = planned(cx, store->buffer->elements), size = dtype_size(store->buffer->dtype),
           bytes = elements * size;
    double leaves = MAX(kernel_bytes(cx, kernel) - bytes, 0),
           work = instructions_as_bytes(&plan->target, MAX(kernel_cost(cx, kernel) - 1, 0));
    // A value that is broadcast is computed once for several of its elements.
    work /=
        MIN(HOISTING, planned(cx, kernel_extent(cx, kernel, store->domain & ~store->value->axes)));
    double launch = launch_as_bytes(&plan->target);
    bool is_stored = store->buffer->kind != BUFFER_TEMPORARY || use->is_needed;
    if (nodes > MAX_INLINED_NODES || store->value->depth > MAX_INLINED_DEPTH ||
        (use->loads > 1 && nodes > 8 && nodes * use->loads > MAX_COPIED_NODES))
        return false;
    double sweeps = MIN(use->points / elements, readers);
    // Gathered elements are hoisted neither out of a packet nor, for want of registers, a walk.
    double repeats = use->repeats * (gathers_elements(cx, kernel) ? HOISTING : 1);
    double recomputing = sweeps * leaves + (use->points + repeats) * work;
    double keeping =
        sweeps * bytes +
        (is_stored ? 0 : leaves + elements * work + bytes + (use->is_scattered ? launch : 0));
    return recomputing <= keeping;
}

// Every block of a product computes its activations, so they must be cheap and in whole packets.
// What reads a product is better kept, to be its epilogue, than computed by several readers.
static bool suits_products(Context *cx, const Kernel *kernel, const Reading *readings) {
    enum { MOST_COST = 16 };
    const Store *store = kernel->stores.items;
    const Reading *use = &readings[store->buffer->id];
    bool suits = !use->activation_rows ||
                 kernel_cost(cx, kernel) <= (use->activation_rows > 1 ? 1 : MOST_COST);
    EACH (load, kernel_loads(cx, kernel)) {
        suits &= !readings[(*load)->buffer->id].is_product || (use->loads == 1 && !use->repeats);
        EACH_AXIS (slot, use->activation_rows ? (*load)->axes : 0)
            suits &=
                !is_int(kernel->layout[slot], 1) || planned_stride(cx, (*load)->args[0], slot) == 1;
    }
    return suits;
}

// What is computed from a library's results and only read by kernels keeps the library's layout,
// in which the next call will want it. NULL where that is the graph's.
static Expr *offset_in_library_layout(Context *cx, const Kernel *kernel) {
    AccessList accesses = kernel_accesses(cx, kernel), laid = {0};
    EACH (access, accesses)
        if (!access->is_store && access->buffer->is_laid && is_major(accesses, access))
            PUSH(cx, laid, *access);
    if (!laid.count)
        return NULL;
    int order[MAX_AXES], count = order_axes(cx, kernel, laid, order);
    if (count < 2 || planned_stride(cx, laid.items[0].offset, order[0]) != 1 ||
        is_int(kernel->layout[order[0]], 1))
        return NULL;
    return offset_in_order(cx, kernel, order, kernel_axes(kernel));
}

// Stores a temporary in a better layout or a narrower type than the graph's, if it has one.
// Returns the copy into the graph's, for inlining.
static Kernel *keep_in_best_form(Context *cx, Plan *plan, Kernel *kernel, const Reading *use) {
    Store *store = kernel->stores.items;
    const Buffer *named = store->buffer;
    Expr *laid = offset_in_library_layout(cx, kernel), *value = store->value;
    // A conversion that widens is left to the readers.
    if (value->op == OP_CAST && dtype_size(value->args[0]->dtype) < dtype_size(value->dtype) &&
        !use->activation_rows)
        value = value->args[0];
    if (!laid && value == store->value)
        return NULL;
    Kernel *copy = kernel_copy(cx, kernel);
    store->buffer =
        plan_add_buffer(cx, plan, named->name, value->dtype, named->elements, named->node);
    store->buffer->is_laid = laid || named->is_laid;
    store->offset = laid ? laid : store->offset;
    store->value = value;
    kernel->layout = NULL;
    copy->stores.items->value =
        expr_cast(cx, named->dtype, expr_load(cx, store->buffer, store->offset));
    copy->stores.items->origin = origin_new(cx, -1, copy->stores.items);
    return copy;
}

void inline_pointwise(Context *cx, Plan *plan) {
    Uses uses = find_uses(cx, plan);
    Reading *readings = NEW_ARRAY(cx, Reading, plan->buffers.count + plan->kernels.count);
    EACH (kernel, plan->kernels)
        count_reads(cx, *kernel, readings);
    for (int step = 0; step < plan->kernels.count; step++) {
        Kernel *kernel = plan->kernels.items[step];
        if (kernel->kind != KERNEL_LOOPS)
            continue;
        Store *store = kernel->stores.items;
        Inliner inliner = {{.cx = cx, .after = inline_load}, readings, step, store};
        kernel_rewrite(kernel, &inliner.rewriter);
        simplify_sums(cx, kernel);
        const Use *use = use_of(&uses, store->buffer);
        Reading *reading = &readings[store->buffer->id];
        if (!kernel->layout || use->writers.count > 1 || !reading->loads ||
            store->value->has & HAS_REDUCE)
            continue;
        reading->until = reads_last_until(cx, &uses, kernel);
        if (suits_products(cx, kernel, readings) &&
            is_worth_inlining(cx, plan, kernel, reading, use->readers.count)) {
            reading->definition = kernel;
        } else if (store->buffer->kind == BUFFER_TEMPORARY && !reading->is_needed) {
            reading->definition = keep_in_best_form(cx, plan, kernel, reading);
            reading->until = INT_MAX;
        }
    }
}
