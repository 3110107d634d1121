// Makes a fused kernel runnable. Its blocks own the reductions over one set of axes. Any other sum
// is a split reduction: the kernel leaves partial sums, and a small kernel after it finishes them.
#include "ir/dots.h"
#include "passes/schedule/scheduler.h"

typedef struct {
    Expr *sum;
    Buffer *buffer;
    bool crosses; // it runs over outer axes and keeps the inner side
} PartialSum;

typedef struct {
    Context *cx;
    const Plan *plan;
    const Kernel *whole;
    AxisSet inner;
    AxisSet crossed; // the outer axes that every sum which crosses runs over
    int order[MAX_AXES];
    VEC(PartialSum) partial_sums;
} Splitter;

// The axes of the partial sums whose results the store uses; zero where it uses none.
static AxisSet partial_axes(const Splitter *splitter, const Store *store, bool *mixed) {
    Walk walk = {0};
    AxisSet finished = 0, other = 0;
    walk_add_shallow(splitter->cx, &walk, store->value);
    walk_add_shallow(splitter->cx, &walk, store->offset);
    walk_add_shallow(splitter->cx, &walk, store->mask);
    EACH (node, walk.nodes) {
        AxisSet axes = (*node)->op == OP_REDUCE ? reduced_axes(*node) : 0;
        finished = !finished && axes != splitter->inner ? axes : finished;
        other |= axes != finished ? axes : 0;
    }
    *mixed |= finished && (other || store->domain & finished);
    return finished;
}

static const char *find_partial_sums(Splitter *splitter, ExprList reductions) {
    Context *cx = splitter->cx;
    AxisSet inner = splitter->inner;
    bool mixed = false, in_place = false;
    EACH (store, splitter->whole->stores) {
        partial_axes(splitter, store, &mixed);
        in_place |= store->buffer->kind == BUFFER_INPUT;
    }
    EACH (it, reductions) {
        AxisSet axes = reduced_axes(*it);
        EACH (partial, splitter->partial_sums)
            mixed |= expr_contains(cx, *it, partial->sum);
        if (axes == inner)
            continue;
        bool crosses = !(axes & inner) && (*it)->args[0]->axes & inner;
        if ((*it)->detail != REDUCE_SUM || (crosses && !is_float((*it)->dtype)) ||
            (axes & inner && inner & ~axes) ||
            (crosses && splitter->crossed && !(splitter->crossed & axes)))
            return "their reductions run over different axes";
        if (crosses)
            splitter->crossed = splitter->crossed ? splitter->crossed & axes : axes;
        PUSH(cx, splitter->partial_sums, (PartialSum){*it, NULL, crosses});
    }
    if (splitter->partial_sums.count && in_place)
        return "it writes an input, which partial sums would be finished after";
    return mixed ? "a reduction's result is needed before all its blocks are done" : NULL;
}

static Kernel *main_kernel(Splitter *splitter) {
    Context *cx = splitter->cx;
    Kernel *kernel = kernel_copy(cx, splitter->whole);
    AxisSet all = kernel_axes(kernel);
    const Store *user = NULL;
    bool mixed = false;
    kernel->stores.count = 0;
    EACH (store, splitter->whole->stores)
        if (!partial_axes(splitter, store, &mixed))
            PUSH(cx, kernel->stores, *store);
    EACH (partial, splitter->partial_sums) {
        Expr *sum = partial->sum, *term = sum->args[0];
        EACH (store, splitter->whole->stores)
            user = !user || expr_contains(cx, store->value, sum) ? store : user;
        AxisSet spanned = all & ~(partial->crosses ? splitter->crossed : splitter->inner);
        AxisSet own = reduced_axes(sum) & splitter->inner;
        partial->buffer = buffer_new(cx, format(cx, "%s_partial", user->buffer->name), sum->dtype,
                                     kernel_extent(cx, kernel, spanned), user->node);
        PUSH(cx, kernel->stores,
             (Store){.buffer = partial->buffer,
                     .offset = offset_in_order(cx, splitter->whole, splitter->order, spanned),
                     .mask = expr_bool(cx, true),
                     .node = user->node,
                     .origin = user->origin,
                     .value = own ? expr_reduced(cx, REDUCE_SUM, own, term) : term,
                     .domain = partial->crosses ? all : spanned,
                     .mode = partial->crosses ? STORE_PARTIAL : STORE_SET});
    }
    kernel->schedule.kept = splitter->crossed ? all & ~splitter->inner & ~splitter->crossed : 0;
    return kernel;
}

static Kernel *finishing_kernel(Splitter *splitter, AxisSet axes, Expr *blocks) {
    Context *cx = splitter->cx;
    Kernel *kernel = kernel_copy(cx, splitter->whole);
    Rewriter rewriter = {.cx = cx};
    AxisSet all = kernel_axes(kernel);
    Expr *block = splitter->crossed ? kernel_add_axis(cx, kernel, blocks) : NULL;
    EACH (partial, splitter->partial_sums) {
        if (reduced_axes(partial->sum) != axes)
            continue;
        AxisSet summed = partial->crosses ? splitter->crossed : splitter->inner;
        Expr *offset = offset_in_order(cx, splitter->whole, splitter->order, all & ~summed);
        // The partial sums repeat along axes that only the kernel's other stores run over.
        EACH_AXIS (slot, offset->axes & ~partial->sum->all_axes)
            offset = substitute_axis(cx, offset, slot, index_const(cx, 0));
        if (partial->crosses) {
            offset = index_add(cx, offset, index_mul(cx, block, partial->buffer->elements));
            partial->buffer->elements = index_mul(cx, partial->buffer->elements, blocks);
        }
        Expr *total =
            expr_reduced(cx, REDUCE_SUM, (partial->crosses ? block->axes : 0) | (axes & ~summed),
                         expr_load(cx, partial->buffer, offset));
        map_put(cx, &rewriter.done, expr_result(cx, partial->sum, 0), total);
    }
    bool mixed = false;
    kernel->stores.count = 0;
    EACH (store, splitter->whole->stores)
        if (partial_axes(splitter, store, &mixed) == axes)
            PUSH(cx, kernel->stores, *store);
    kernel_rewrite(kernel, &rewriter);
    drop_unused_axes(cx, kernel);
    normalize_axes(cx, kernel);
    return kernel;
}

// Rows that one block holds in registers take their statistics in several plain traversals; others
// in one.
static Kernel *best_form(Context *cx, const Plan *plan, Kernel *kernel, AxisSet inner,
                         bool along_rows) {
    if (along_rows)
        rewrite_argmax_exp(cx, kernel);
    Kernel *plain = kernel_copy(cx, kernel), *online = kernel;
    bool differ = rewrite_moments(cx, plain);
    differ |= along_rows && rewrite_exponential_sums(cx, online);
    const Schedule *schedule = &plain->schedule;
    plain = choose_schedule(cx, plan, plain, inner) ? plain : NULL;
    if (!differ)
        return plain;
    online = choose_schedule(cx, plan, online, inner) ? online : NULL;
    return plain && schedule->resident && schedule->cluster == 1 && !schedule->lean &&
                   (!online || plain->estimate.total < 1.2 * online->estimate.total)
               ? plain
               : online;
}

// L2 holds only so much unwritten data, however many kernels leave it.
static double time_among_others(const Kernel *kernel) {
    return kernel->estimate.total - kernel->estimate.terms.left_dirty;
}

static Realized realize_over(Splitter *splitter, ExprList reductions) {
    Context *cx = splitter->cx;
    Realized result = {.refusal = find_partial_sums(splitter, reductions)};
    if (result.refusal)
        return result;
    bool along_rows = splitter->inner & AXIS_BIT(splitter->order[0]);
    Kernel *kernel = main_kernel(splitter);
    if (kernel_axes(kernel))
        skip_loads(cx, kernel, splitter->order[0]);
    kernel = best_form(cx, splitter->plan, kernel, splitter->inner, along_rows);
    if (!kernel)
        return (Realized){
            .refusal = splitter->crossed
                           ? "partial sums across rows need rows that one block holds in registers"
                           : "their reductions need more shared memory than a block has"};
    PUSH(cx, result.kernels, kernel);
    result.time = time_among_others(kernel);
    EACH (partial, splitter->partial_sums) {
        const PartialSum *first = splitter->partial_sums.items;
        while (reduced_axes(first->sum) != reduced_axes(partial->sum))
            first++;
        if (first != partial)
            continue;
        Realized rest = realize(
            cx, splitter->plan,
            finishing_kernel(splitter, reduced_axes(partial->sum), kernel->schedule.blocks));
        if (rest.refusal)
            return rest;
        result.time += rest.time;
        EACH (more, rest.kernels)
            PUSH(cx, result.kernels, *more);
    }
    return result;
}

// Whether its points are independent, and each stores once into every result.
static bool is_plain_map(const Kernel *kernel) {
    return kernel_axes(kernel) &&
           EVERY(store, kernel->stores,
                 store->mode == STORE_SET && store->domain == kernel_axes(kernel) &&
                     store->buffer->kind != BUFFER_INPUT);
}

static Realized realize_map(Splitter *splitter) {
    const Kernel *kernel = splitter->whole;
    Kernel *blocked = is_plain_map(kernel)
                          ? block_stencil(splitter->cx, splitter->plan, kernel, splitter->order)
                          : NULL;
    splitter->whole = blocked ? blocked : kernel;
    return realize_over(splitter, (ExprList){0});
}

static Realized realize_reduction(const Splitter *splitter, ExprList reductions) {
    Realized best = {0};
    for (int i = 0; i < reductions.count; i++) {
        bool tried = false;
        for (int j = 0; j < i; j++)
            tried |= reduced_axes(reductions.items[j]) == reduced_axes(reductions.items[i]);
        if (tried)
            continue;
        Splitter attempt = *splitter;
        attempt.inner = reduced_axes(reductions.items[i]);
        Realized result = realize_over(&attempt, reductions);
        if (i == 0 || (!result.refusal && (best.refusal || result.time < best.time)))
            best = result;
    }
    // Only a map can share a stencil's loads between points.
    best.time *= 1 + stencil_loads(splitter->cx, splitter->whole, splitter->order) / 8.0;
    return best;
}

static Realized realize_products(Context *cx, const Plan *plan, const Kernel *kernel) {
    Kernel *blocked =
        best_form(cx, plan, block_products(cx, plan, kernel), kernel_dots(cx, kernel).depth, false);
    if (!blocked && plan->overrides.count)
        return realize_products(cx, &(Plan){.target = plan->target}, kernel);
    INVARIANT(cx, blocked);
    Realized realized = {.time = time_among_others(blocked)};
    PUSH(cx, realized.kernels, blocked);
    return realized;
}

Realized realize(Context *cx, const Plan *plan, const Kernel *kernel) {
    if (has_dots(kernel))
        return realize_products(cx, plan, kernel);
    ExprList reductions = kernel_reductions(cx, kernel);
    Splitter splitter = {cx, plan, kernel};
    order_axes(cx, kernel, kernel_accesses(cx, kernel), splitter.order);
    Realized whole =
        reductions.count ? realize_reduction(&splitter, reductions) : realize_map(&splitter);
    return split_selects(cx, plan, kernel, splitter.order, whole);
}

const Realized *realized(Context *cx, const Plan *plan, Kernel *kernel) {
    if (!kernel->realized) {
        Realized trial = realize(cx, plan, kernel);
        kernel->realized = CLONE(cx, trial);
    }
    return kernel->realized;
}
