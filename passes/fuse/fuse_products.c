// Gives a generated product its prologue and its epilogue. Statistics of the activations, as of a
// norm, are recomputed by each block. The product itself moves into the pointwise kernels that read
// it, wherever no dot product would then be computed twice.
#include "ir/dots.h"
#include "ir/uses.h"
#include "passes/fuse/fuse.h"

#include <math.h>

enum { MOST_DOTS = 4, MOST_NODES = 600 };

typedef struct {
    Rewriter rewriter;
    const Kernel *definition;
    Expr *depth;
} Inliner;

static Expr *inline_load(Rewriter *rewriter, Expr *e) {
    Inliner *inliner = (Inliner *)rewriter;
    if (e->op != OP_LOAD || e->buffer != inliner->definition->stores.items->buffer)
        return e;
    return read_reduction(rewriter->cx, inliner->definition, e->args[0], inliner->depth);
}

// The definition's reductions then run over `depth`.
static void inline_into(Context *cx, Kernel *kernel, const Kernel *definition, Expr *depth) {
    Inliner inliner = {{.cx = cx, .after = inline_load}, definition, depth};
    kernel_rewrite(kernel, &inliner.rewriter);
    EACH (store, kernel->stores)
        store->origin = origin_after(cx, definition->stores.items->origin, store->origin);
}

// The one axis that all of the kernel's reductions run over, or NULL.
static Expr *depth_of(Context *cx, const Kernel *kernel) {
    AxisSet axes = 0;
    EACH (reduce, kernel_reductions(cx, kernel))
        axes |= reduced_axes(*reduce);
    return __builtin_popcount(axes) == 1 ? kernel_axis(cx, kernel, first_axis(axes)) : NULL;
}

// The kernel that defines what `load` reads, if that is a statistic of a row as long as the depth.
static const Kernel *statistic_at(Context *cx, const Uses *uses, int step, const Expr *load,
                                  const Expr *depth) {
    enum { MOST_READS = 2, MOST_COST = 12 };
    const Kernel *kernel = sole_writer(uses, load->buffer);
    const Expr *own = kernel && kernel->layout && !has_dots(kernel) ? depth_of(cx, kernel) : NULL;
    return own && own->args[0] == depth->args[0] && !load->axes &&
                   is_int(load->buffer->elements, 1) &&
                   kernel_loads(cx, kernel).count <= 2 * MOST_READS &&
                   kernel_cost(cx, kernel) <= MOST_COST &&
                   !(kernel->stores.items->value->has & HAS_SEED) &&
                   step < reads_last_until(cx, uses, kernel)
               ? kernel
               : NULL;
}

static void recompute_statistics(Context *cx, const Uses *uses, int step) {
    Kernel *kernel = uses->steps.items[step];
    Dots dots = kernel_dots(cx, kernel);
    Expr *depth = depth_of(cx, kernel);
    // A second traversal would keep blocks from sharing a row, which columns and few rows need.
    if (dots.rows || dots.batch || !dots.is_depth_adjacent ||
        planned(cx, kernel_extent(cx, kernel, dots.columns)) * MOST_DOTS * MOST_DOTS <
            planned(cx, depth->args[0]))
        return;
    ExprList loads = kernel_loads(cx, kernel);
    for (int i = 0, done = 0; i < loads.count && done < MOST_DOTS; i++) {
        const Kernel *statistic = statistic_at(cx, uses, step, loads.items[i], depth);
        if (!statistic)
            continue;
        inline_into(cx, kernel, statistic, depth);
        loads = kernel_loads(cx, kernel);
        i = -1;
        done++;
    }
}

// How many elements of the buffer the kernel would compute, were each load of it a dot product.
static double reads_of(Context *cx, const Kernel *kernel, const Buffer *buffer) {
    double reads = 0, points = planned(cx, kernel_extent(cx, kernel, kernel->stores.items->domain));
    EACH (load, kernel_loads(cx, kernel))
        if ((*load)->buffer == buffer)
            reads += (*load)->args[0]->has & HAS_LOAD ? INFINITY : points;
    return reads;
}

// A rotary embedding reads each element at two points. If one point stands for both, their loads
// are the same nodes.
static Kernel *with_fewest_reads(Context *cx, const Kernel *reader, const Buffer *buffer) {
    Kernel *best = kernel_copy(cx, reader);
    EACH_AXIS (slot, reader->stores.count == 1 ? reader->stores.items->domain : 0) {
        for (int is_strided = 0;
             is_strided < 2 && index_alignment(cx, reader->extent[slot], 2) == 2; is_strided++) {
            Kernel *paired = block_axis(cx, reader, slot, 2, is_strided);
            best = reads_of(cx, paired, buffer) < reads_of(cx, best, buffer) ? paired : best;
        }
    }
    return best;
}

static bool may_be_epilogue(Context *cx, const Kernel *reader, const Kernel *product) {
    BufferList reads = kernel_reads(cx, reader);
    bool may = reader->kind == KERNEL_LOOPS && reader->axis_count < MAX_AXES / 2;
    if (may && kernel_reductions(cx, reader).count) {
        // It holds a sibling already, which must not be computed from this one.
        const Expr *depth = has_dots(reader) ? depth_of(cx, reader) : NULL;
        may = depth && depth->args[0] == depth_of(cx, product)->args[0];
    }
    EACH (store, reader->stores) {
        may &= store->mode == STORE_SET && store->domain == reader->stores.items->domain;
        EACH (read, reads)
            may &= (*read)->memory != store->buffer->memory;
    }
    return may;
}

// The reader with the product inside it, or NULL. Adds to `reads` the dot products that it
// computes.
static Kernel *with_product(Context *cx, const Kernel *reader, const Kernel *product,
                            double *reads) {
    const Buffer *result = product->stores.items->buffer;
    if (!may_be_epilogue(cx, reader, product))
        return NULL;
    Kernel *fused = with_fewest_reads(cx, reader, result);
    Expr *depth = depth_of(cx, fused);
    ExprList loads = kernel_loads(cx, fused), reductions = kernel_reductions(cx, fused);
    EACH (load, loads)
        EACH (reduce, reductions)
            if ((*load)->buffer == result && expr_contains(cx, *reduce, *load))
                return NULL;
    *reads += reads_of(cx, fused, result);
    inline_into(cx, fused, product,
                depth ? depth : kernel_add_axis(cx, fused, depth_of(cx, product)->args[0]));
    Dots before = kernel_dots(cx, product), after = kernel_dots(cx, fused);
    bool keeps_roles = planned(cx, kernel_extent(cx, fused, after.rows)) ==
                           planned(cx, kernel_extent(cx, product, before.rows)) &&
                       !after.batch == !before.batch && after.dtype == before.dtype;
    return keeps_roles && after.count <= MOST_DOTS && kernel_nodes(cx, fused, 0).count <= MOST_NODES
               ? fused
               : NULL;
}

static void move_into_readers(Context *cx, const Uses *uses, int step) {
    const Kernel *product = uses->steps.items[step];
    const Buffer *result = product->stores.items->buffer;
    const Use *use = use_of(uses, result);
    if (!product->layout || result->kind != BUFFER_TEMPORARY || use->writers.count > 1)
        return;
    KernelList fused = {0};
    double reads = 0;
    int until = reads_last_until(cx, uses, product);
    EACH (reader, use->readers) {
        Kernel *kernel =
            *reader < until ? with_product(cx, uses->steps.items[*reader], product, &reads) : NULL;
        if (!kernel || reads > planned(cx, result->elements))
            return;
        PUSH(cx, fused, kernel);
    }
    for (int i = 0; i < fused.count; i++)
        *uses->steps.items[use->readers.items[i]] = *fused.items[i];
}

void fuse_products(Context *cx, Plan *plan) {
    Uses uses = {0};
    for (int step = 0; step < plan->kernels.count; step++) {
        if (!has_dots(plan->kernels.items[step]))
            continue;
        uses = uses.by_buffer ? uses : find_uses(cx, plan);
        recompute_statistics(cx, &uses, step);
        move_into_readers(cx, &uses, step);
    }
    if (uses.by_buffer)
        remove_dead_stores(cx, plan);
}
