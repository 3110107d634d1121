// Assignments to parts of a tensor are printed as a chain of scatters, each a copy of the one
// before with a patch. Two rewrites leave each link with one load of the last, so that inlining can
// follow the chain and most links are never stored.
#include "ir/dots.h"
#include "ir/uses.h"
#include "passes/simplify/simplify.h"

enum { MOST_LINKS = 64, MOST_NESTED = 4, MOST_NODES = 60 };

typedef struct {
    Rewriter rewriter;
    const Uses *uses;
    int step;
    const Kernel *kernel;
} Composer;

// The kernel that defines the buffer point by point, if what it reads lasts until this step.
static const Kernel *definition_of(const Composer *composer, const Buffer *buffer) {
    const Kernel *kernel = sole_writer(composer->uses, buffer);
    return kernel && kernel->layout && !(kernel->stores.items->value->has & HAS_REDUCE) &&
                   reads_last_until(composer->rewriter.cx, composer->uses, kernel) > composer->step
               ? kernel
               : NULL;
}

static void note_origin(const Composer *composer, const Kernel *definition) {
    Store *store = composer->kernel->stores.items;
    store->origin =
        origin_after(composer->rewriter.cx, definition->stores.items->origin, store->origin);
}

// A thin slice that lies wholly inside or outside a patch is read from its source or from the base.
static Expr *past_patches(const Composer *composer, Expr *e) {
    enum { THIN = 8 };
    Context *cx = composer->rewriter.cx;
    if (e->op != OP_LOAD || THIN * planned(cx, kernel_extent(cx, composer->kernel, e->axes)) >
                                planned(cx, e->buffer->elements))
        return e;
    for (int links = 0; e->op == OP_LOAD && links < MOST_LINKS; links++) {
        const Kernel *link = definition_of(composer, e->buffer);
        Expr *earlier = link && link->patch ? read_definition(cx, link, e->args[0]) : NULL;
        if (!earlier || (earlier->op != OP_LOAD && !is_const(earlier)))
            break;
        note_origin(composer, link);
        e = earlier;
    }
    return e;
}

// `x[a][b] = y` scatters into a slice of x, and that into x. This finds the inner one: a small
// definition for a single reader, which draws on the outer one's base.
static const Kernel *inner_definition(const Composer *composer, const Buffer *buffer, int depth) {
    Context *cx = composer->rewriter.cx;
    const Buffer *base = composer->kernel->patch->base;
    if (depth == MOST_NESTED || buffer == base || buffer->kind != BUFFER_TEMPORARY ||
        use_of(composer->uses, buffer)->readers.count != 1)
        return NULL;
    const Kernel *kernel = definition_of(composer, buffer);
    return kernel && kernel_nodes(cx, kernel, 0).count <= MOST_NODES &&
                   ANY(read, kernel_reads(cx, kernel),
                       *read == base || inner_definition(composer, *read, depth + 1))
               ? kernel
               : NULL;
}

static Expr *compose_load(Rewriter *rewriter, Expr *e) {
    Context *cx = rewriter->cx;
    const Composer *composer = (Composer *)rewriter;
    const Kernel *kernel = composer->kernel;
    if (e->op != OP_LOAD || !kernel->patch)
        return past_patches(composer, e);
    Expr *own = kernel->stores.items->offset;
    if (e->buffer == kernel->patch->base && !(e->args[0]->has & HAS_LOAD) &&
        without_predicates(cx, e->args[0]) == own)
        return expr_load(cx, e->buffer, own);
    const Kernel *inner = inner_definition(composer, e->buffer, 0);
    if (!inner)
        return past_patches(composer, e);
    note_origin(composer, inner);
    return rewrite(rewriter, read_definition(cx, inner, e->args[0]));
}

void compose_patches(Context *cx, Plan *plan) {
    Uses uses = find_uses(cx, plan);
    for (int step = 0; step < plan->kernels.count; step++) {
        Kernel *kernel = plan->kernels.items[step];
        Composer composer = {{.cx = cx, .after = compose_load}, &uses, step, kernel};
        if (!has_dots(kernel))
            kernel_rewrite(kernel, &composer.rewriter);
    }
    remove_dead_stores(cx, plan);
}
