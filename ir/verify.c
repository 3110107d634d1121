// The rules that a plan obeys between passes. Breaking one is a bug in fxcc, never in the graph.
#include "ir/index.h"
#include "ir/plan.h"
#include "ir/walk.h"

typedef struct {
    Context *cx;
    const char *pass;
    bool *written;
} Verifier;

static void require(const Verifier *verifier, bool holds, const char *rule) {
    if (!holds)
        fail(verifier->cx, FAIL_INTERNAL,
             "internal error: after the pass '%s', %s; please report this graph", verifier->pass,
             rule);
}

static void verify_read(const Verifier *verifier, const Buffer *buffer) {
    require(verifier,
            buffer->kind == BUFFER_INPUT || verifier->written[buffer->id] ||
                is_int(buffer->elements, 0),
            "a buffer is read before it is written");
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
        verifier->written[store->buffer->id] = true;
    }
    ExprList nodes = kernel_nodes(cx, kernel, 0);
    EACH (node, nodes) {
        Expr *e = *node;
        require(verifier, !(e->all_axes & ~axes),
                "an expression uses an axis that its kernel lacks");
        require(verifier, e->op != OP_AXIS || e->args[0] == kernel->extent[e->detail],
                "an axis has the wrong extent");
        if (e->op == OP_LOAD)
            verify_read(verifier, e->buffer);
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

void plan_verify(Context *cx, const Plan *plan, const char *pass) {
    Verifier verifier = {cx, pass, NEW_ARRAY(cx, bool, plan->buffers.count)};
    EACH (kernel, plan->kernels) {
        const Routine *routine = (*kernel)->routine;
        if (!routine) {
            verify_kernel(&verifier, *kernel);
            continue;
        }
        EACH (view, routine->inputs)
            verify_read(&verifier, view->buffer);
        EACH (view, routine->outputs)
            verifier.written[view->buffer->id] = true;
    }
    EACH (port, plan->outputs)
        if (port->view.buffer)
            verify_read(&verifier, port->view.buffer);
}
