// Finds the values of the size symbols from what the caller says, and checks the inputs against
// them.
#include "ir/index.h"
#include "runtime/program.h"

#include <inttypes.h>

typedef struct {
    Context *cx;
    const Plan *signature;
    fxcc_sizes sizes;
    int64_t *values;
    bool *known;
} Binder;

enum { NO_UNKNOWN = -1, MANY_UNKNOWNS = -2 };

static int unknown_in(const Binder *binder, const Expr *e) {
    if (e->op == OP_SYMBOL)
        return binder->known[e->detail] ? NO_UNKNOWN : e->detail;
    int found = NO_UNKNOWN;
    for (int i = 0; i < e->count; i++) {
        int other = unknown_in(binder, e->args[i]);
        found = other == NO_UNKNOWN || other == found ? found
                : found == NO_UNKNOWN                 ? other
                                                      : MANY_UNKNOWNS;
    }
    return found;
}

// Settles the one unknown of `e == value`. Sizes grow with their symbols, so it can be bisected.
static bool solve(Binder *binder, const Expr *e, int64_t value) {
    int symbol = unknown_in(binder, e);
    if (symbol < 0)
        return false;
    int64_t *unknown = &binder->values[symbol], low = 0, high = 1;
    if (e->op == OP_SYMBOL)
        low = high = value;
    for (*unknown = high;
         low < high && high < (int64_t)1 << 40 && size_evaluate(e, binder->values).i < value;
         *unknown = high)
        high *= 2;
    while (low < high) {
        *unknown = low + (high - low) / 2;
        if (size_evaluate(e, binder->values).i < value)
            low = *unknown + 1;
        else
            high = *unknown;
    }
    *unknown = low;
    return binder->known[symbol] = true;
}

static void apply_dim(Binder *binder, const fxcc_dim *dim) {
    const Graph *graph = binder->signature->graph;
    require_argument(binder->cx, dim->name, "the name of a dim");
    int symbol = graph_find_symbol(graph, dim->name),
        parameter = graph_find_parameter(graph, dim->name);
    const Expr *number = parameter >= 0 ? binder->signature->inputs.items[parameter].number : NULL;
    if (symbol >= 0) {
        binder->values[symbol] = dim->value;
        binder->known[symbol] = true;
    } else if (number) {
        solve(binder, number, dim->value);
        if (unknown_in(binder, number) == NO_UNKNOWN &&
            size_evaluate(number, binder->values).i != dim->value)
            fail(binder->cx, FAIL_ARGUMENT,
                 "the parameter '%s' cannot be %" PRId64 ": the graph makes it %" PRId64, dim->name,
                 dim->value, size_evaluate(number, binder->values).i);
    } else {
        Text names = {0};
        EACH (known, graph->symbols)
            text_printf(binder->cx, &names, "%s%s", names.length ? ", " : "", known->name);
        fail(binder->cx, FAIL_ARGUMENT,
             "the graph has no size symbol or integer parameter '%s'; it has %s", dim->name,
             names.length ? names.data : "no symbols");
    }
}

static const char *numbers_text(Context *cx, const int64_t *numbers, int count) {
    Text text = {0};
    for (int i = 0; i < count; i++)
        text_printf(cx, &text, "%s%" PRId64, i ? ", " : "", numbers[i]);
    return format(cx, "[%s]", text_string(&text));
}

static void check_kind(const Binder *binder, int position) {
    Context *cx = binder->cx;
    const fxcc_value *given = &binder->sizes.inputs[position];
    const Port *port = &binder->signature->inputs.items[position];
    const char *name = binder->signature->graph->parameters.items[position].name;
    if (given->kind != (port->number ? FXCC_NUMBER : FXCC_TENSOR))
        fail(cx, FAIL_ARGUMENT, "the input '%s' must be %s", name,
             port->number ? "an integer" : "a tensor");
    if (port->number)
        return;
    const char *dtype = fxcc_dtype_name(given->dtype);
    if ((DType)given->dtype != port->view.buffer->dtype)
        fail(cx, FAIL_ARGUMENT, "the input '%s' is %s, but the graph declares %s; convert it", name,
             dtype ? dtype : "of no known dtype", dtype_name(port->view.buffer->dtype));
    if (given->rank != port->view.rank)
        fail(cx, FAIL_ARGUMENT,
             "the input '%s' has %d dimensions, but the graph declares %d; reshape it", name,
             given->rank, port->view.rank);
    if (given->rank)
        require_argument(cx, given->sizes, "the sizes of an input");
}

static bool solve_from_inputs(Binder *binder) {
    bool progress = false;
    for (int i = 0; i < binder->sizes.input_count; i++) {
        const fxcc_value *given = &binder->sizes.inputs[i];
        const Port *port = &binder->signature->inputs.items[i];
        if (given->kind == FXCC_NUMBER)
            progress |= solve(binder, port->number, given->number);
        for (int d = 0; given->kind == FXCC_TENSOR && d < given->rank; d++)
            progress |= solve(binder, port->view.size[d], given->sizes[d]);
    }
    for (int i = 0; i < binder->sizes.input_count && !progress; i++) {
        const fxcc_value *given = &binder->sizes.inputs[i];
        for (int d = 0; given->kind == FXCC_TENSOR && given->strides && d < given->rank; d++)
            progress |=
                solve(binder, binder->signature->inputs.items[i].view.stride[d], given->strides[d]);
    }
    return progress;
}

static void settle_the_rest(Binder *binder) {
    const Graph *graph = binder->signature->graph;
    for (int i = 0; i < graph->symbols.count; i++) {
        const GraphSymbol *symbol = &graph->symbols.items[i];
        while (solve_from_inputs(binder))
            continue;
        if (binder->known[i])
            continue;
        binder->values[i] = symbol->is_stated ? symbol->stated : binder->sizes.fallback;
        binder->known[i] = symbol->is_stated || binder->sizes.fallback > 0;
    }
    for (int i = 0; i < graph->symbols.count; i++) {
        const GraphSymbol *symbol = &graph->symbols.items[i];
        binder->cx->at = symbol->at;
        if (!binder->known[i])
            report(binder->cx, FAIL_ARGUMENT,
                   "the size '%s' has no value; give it one, as in --dim %s=8", symbol->name,
                   symbol->name);
    }
    binder->cx->at = (Location){0};
    if (binder->cx->failure)
        escape(binder->cx);
}

static void check_sizes(const Binder *binder, int position) {
    Context *cx = binder->cx;
    const fxcc_value *given = &binder->sizes.inputs[position];
    const Port *port = &binder->signature->inputs.items[position];
    const char *name = binder->signature->graph->parameters.items[position].name;
    if (port->number && size_evaluate(port->number, binder->values).i != given->number)
        fail(cx, FAIL_ARGUMENT,
             "the input '%s' is %" PRId64 ", but the other sizes make it %" PRId64, name,
             given->number, size_evaluate(port->number, binder->values).i);
    int64_t sizes[MAX_RANK], strides[MAX_RANK];
    bool same_sizes = true, same_strides = true, empty = false;
    for (int d = 0; d < port->view.rank; d++) {
        sizes[d] = size_evaluate(port->view.size[d], binder->values).i;
        strides[d] = size_evaluate(port->view.stride[d], binder->values).i;
        same_sizes &= sizes[d] == given->sizes[d];
        same_strides &= !given->strides || sizes[d] == 1 || strides[d] == given->strides[d];
        empty |= sizes[d] == 0;
    }
    if (!same_sizes)
        fail(cx, FAIL_ARGUMENT, "the input '%s' has the shape %s, but the graph needs %s", name,
             numbers_text(cx, given->sizes, given->rank), numbers_text(cx, sizes, given->rank));
    if (!same_strides && !empty)
        fail(cx, FAIL_ARGUMENT,
             "the input '%s' has the strides %s, but the graph declares %s; lay it out so", name,
             numbers_text(cx, given->strides, given->rank), numbers_text(cx, strides, given->rank));
}

static int alignment_of(const Binder *binder, int position) {
    const View *view = &binder->signature->inputs.items[position].view;
    const fxcc_value *given =
        position < binder->sizes.input_count ? &binder->sizes.inputs[position] : NULL;
    if (!given || given->kind != FXCC_TENSOR || !given->data)
        return PACKET_BYTES;
    int size = dtype_size(view->buffer->dtype);
    uintptr_t start =
        (uintptr_t)given->data - (uintptr_t)(size_evaluate(view->offset, binder->values).i * size);
    if (start % (unsigned)size)
        fail(binder->cx, FAIL_ARGUMENT,
             "the input '%s' does not start on a multiple of its %d-byte elements",
             binder->signature->graph->parameters.items[position].name, size);
    // Two classes keep the number of variants small.
    return start % PACKET_BYTES ? size : PACKET_BYTES;
}

Binding uniform_binding(Context *cx, const fxcc_program *program, const int64_t *symbols,
                        bool is_loose) {
    int *alignment = NEW_ARRAY(cx, int, program->signature.inputs.count + 1), *next = alignment;
    EACH (port, program->signature.inputs)
        *next++ =
            is_loose && port->view.buffer ? dtype_size(port->view.buffer->dtype) : PACKET_BYTES;
    return (Binding){symbols, alignment, is_loose};
}

Binding bind_sizes(Context *cx, const fxcc_program *program, const fxcc_sizes *sizes) {
    const Graph *graph = program->signature.graph;
    Binder binder = {cx,
                     &program->signature,
                     {0},
                     NEW_ARRAY(cx, int64_t, graph->symbols.count + 1),
                     NEW_ARRAY(cx, bool, graph->symbols.count + 1)};
    cx->source = graph->source;
    read_options(cx, &binder.sizes, sizeof binder.sizes, sizes);
    if (!binder.sizes.inputs)
        binder.sizes.input_count = 0;
    else if (binder.sizes.input_count != graph->parameters.count)
        fail(cx, FAIL_ARGUMENT, "the graph takes %d inputs, but %d were given",
             graph->parameters.count, binder.sizes.input_count);
    for (int i = 0; binder.sizes.dims && i < binder.sizes.dim_count; i++)
        apply_dim(&binder, &binder.sizes.dims[i]);
    for (int i = 0; i < binder.sizes.input_count; i++)
        if (binder.sizes.inputs[i].kind != FXCC_NONE)
            check_kind(&binder, i);
    settle_the_rest(&binder);
    bool is_loose = binder.sizes.any_alignment;
    int *alignment = NEW_ARRAY(cx, int, graph->parameters.count + 1);
    for (int i = 0; i < graph->parameters.count; i++) {
        if (i < binder.sizes.input_count && binder.sizes.inputs[i].kind != FXCC_NONE)
            check_sizes(&binder, i);
        alignment[i] = alignment_of(&binder, i);
        // A bundle has no variants for each way in which some of the inputs may be misaligned.
        is_loose |= program->bundle && alignment[i] < PACKET_BYTES;
    }
    return is_loose ? uniform_binding(cx, program, binder.values, true)
                    : (Binding){binder.values, alignment};
}
