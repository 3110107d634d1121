// The rules that a plan obeys between passes. Breaking one is a bug in fxcc, never in the graph.
#include "ir/index.h"
#include "ir/routine.h"
#include "ir/uses.h"
#include "ir/walk.h"

typedef struct {
    Context *cx;
    const char *pass;
    Uses uses;
} Verifier;

static void require(const Verifier *verifier, bool holds, const char *rule) {
    if (!holds)
        fail(verifier->cx, FAIL_INTERNAL,
             "internal error: after the pass '%s', %s; please report this graph", verifier->pass,
             rule);
}

static void verify_read(const Verifier *verifier, const Buffer *buffer) {
    require(verifier,
            (buffer->kind == BUFFER_INPUT && !buffer->replaces) ||
                use_of(&verifier->uses, buffer)->writers.count || is_int(buffer->elements, 0),
            "a buffer is read that nothing writes");
}

static void verify_kernel(const Verifier *verifier, const Kernel *kernel) {
    Context *cx = verifier->cx;
    AxisSet axes = kernel_axes(kernel);
    require(verifier, kernel->stores.count > 0, "a kernel stores nothing");
    EACH (store, kernel->stores) {
        AxisSet used = store->offset->axes | store->mask->axes | store->value->axes;
        require(verifier, store->value->dtype == store->buffer->dtype,
                "a value's type is not its buffer's");
        require(verifier, store->offset->dtype == DT_INDEX && store->mask->dtype == DT_BOOL,
                "an offset or a mask has the wrong type");
        require(verifier, !(used & ~store->domain) && !(store->domain & ~axes),
                "a store varies outside its domain");
        require(verifier, store->value->depth <= MAX_DEPTH, "an expression is too deep");
    }
    ExprList nodes = kernel_nodes(cx, kernel, 0);
    EACH (node, nodes) {
        Expr *e = *node;
        require(verifier, !(e->all_axes & ~axes),
                "an expression uses an axis that its kernel lacks");
        require(verifier, e->op != OP_AXIS || e->args[0] == kernel->extent[e->detail],
                "an axis has the wrong extent");
    }
    const Schedule *schedule = &kernel->schedule;
    if (!schedule->vector)
        return;
    require(verifier, schedule->inner_threads * schedule->outer_threads <= 1024,
            "a block has too many threads");
    EACH (node, nodes)
        require(verifier, (*node)->op != OP_REDUCE || reduced_axes(*node) == schedule->inner,
                "a reduction is not over the inner side");
}

// Steps run in the order of their list until there are launches, whose parts then run at once.
static void verify_order(const Verifier *verifier, const Plan *plan) {
    Map turns = {0};
    for (int i = 0; i < plan->launches.count; i++)
        EACH (part, plan->launches.items[i].parts)
            map_put_int(verifier->cx, &turns, *part, i);
    for (int step = 0; step < plan->kernels.count; step++) {
        IntList before = steps_before(verifier->cx, &verifier->uses, step);
        EACH (earlier, before)
            require(verifier,
                    turns.count ? map_get_int(&turns, plan->kernels.items[*earlier]) <
                                      map_get_int(&turns, plan->kernels.items[step])
                                : *earlier < step,
                    "a buffer is read before it is written, or after it is overwritten");
    }
}

void plan_verify(Context *cx, const Plan *plan, const char *pass) {
    SCRATCH(scratch, cx);
    Verifier verifier = {scratch, pass, find_uses(scratch, plan)};
    verify_order(&verifier, plan);
    for (int step = 0; step < plan->kernels.count; step++) {
        const Kernel *kernel = plan->kernels.items[step];
        if (kernel->kind == KERNEL_LOOPS)
            verify_kernel(&verifier, kernel);
        require(&verifier, kernel->kind != KERNEL_CALL || fits_row(kernel->routine),
                "a call does not fit its routine's row");
        EACH (buffer, verifier.uses.reads[step])
            verify_read(&verifier, *buffer);
    }
    EACH (port, plan->outputs)
        if (port->view.buffer)
            verify_read(&verifier, port->view.buffer);
}
