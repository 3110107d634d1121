// Finds the values of the size symbols from what the caller says, and checks the inputs against
// them.
#include "ir/index.h"
#include "ir/solve.h"
#include "runtime/program.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Context *cx;
    const Signature *signature;
    fxcc_sizes sizes;
    int64_t *values;
    bool *known;
    Equations equations;
    Equations hints; // strides that reach no second element, so that any value would do
} Binder;

// NULL unless `name` is an input's, a dot, and one of its dimensions.
static const Expr *dimension_named(Context *cx, const Signature *signature, const char *name) {
    const char *dot = strrchr(name, '.');
    int input =
        dot ? graph_find_parameter(signature->graph, arena_string(cx, name, (size_t)(dot - name)))
            : -1;
    const View *view = input < 0 ? NULL : &signature->inputs.items[input].view;
    char *end;
    int64_t d = view ? strtoll(dot + 1, &end, 10) : 0;
    return view && dot[1] && !*end && d >= -view->rank && d < view->rank
               ? view->size[d < 0 ? d + view->rank : d]
               : NULL;
}

const char *symbol_alias(Context *cx, const Signature *signature, int symbol) {
    const Graph *graph = signature->graph;
    for (int i = 0; i < signature->inputs.count; i++) {
        const View *view = &signature->inputs.items[i].view;
        for (int d = 0; d < view->rank; d++)
            if (view->size[d]->op == OP_SYMBOL && view->size[d]->detail == symbol)
                return format(cx, "%s.%d", graph->parameters.items[i].name, d);
    }
    return graph->symbols.items[symbol].name;
}

static bool mentions(const Expr *e, int symbol) {
    for (int i = 0; i < e->count; i++)
        if (mentions(e->args[i], symbol))
            return true;
    return e->op == OP_SYMBOL && e->detail == symbol;
}

const char *symbol_title(Context *cx, const Signature *signature, int symbol) {
    const char *name = signature->graph->symbols.items[symbol].name, *within = NULL;
    for (int i = 0; i < signature->inputs.count; i++) {
        const Port *port = &signature->inputs.items[i];
        const char *input = signature->graph->parameters.items[i].name;
        if (port->number && port->number->op == OP_SYMBOL && port->number->detail == symbol)
            return format(cx, "the input '%s' (%s)", input, name);
        for (int d = 0; d < port->view.rank; d++) {
            if (port->view.size[d]->op == OP_SYMBOL && port->view.size[d]->detail == symbol)
                return format(cx, "dimension %d of '%s' (%s)", d, input, name);
            if (!within && mentions(port->view.size[d], symbol))
                within = format(cx, "%s, in dimension %d of '%s',", name, d, input);
        }
    }
    return within ? within : name;
}

const Expr *size_named(Context *cx, const Signature *signature, const char *name) {
    const Graph *graph = signature->graph;
    require_argument(cx, name, "the name of a size");
    int symbol = graph_find_symbol(graph, name), parameter = graph_find_parameter(graph, name);
    if (symbol >= 0) // not interned, since `cx` is not the signature's
        return arena_copy(cx, &(Expr){.op = OP_SYMBOL, .dtype = DT_INDEX, .detail = symbol}, 1,
                          sizeof(Expr));
    const Expr *size = parameter >= 0 ? signature->inputs.items[parameter].number
                                      : dimension_named(cx, signature, name);
    if (size)
        return size;
    Text names = {0};
    for (int i = 0; i < graph->symbols.count; i++) {
        const char *own = graph->symbols.items[i].name, *alias = symbol_alias(cx, signature, i);
        text_printf(cx, &names, "%s%s%s", i ? ", " : "", own,
                    alias != own ? format(cx, " (or %s)", alias) : "");
    }
    fail(cx, FAIL_ARGUMENT, "the graph has no size symbol or integer parameter '%s'; it has %s",
         name, names.length ? names.data : "no symbols");
}

void require_allowed(Context *cx, const Signature *signature, int symbol, int64_t value) {
    int64_t nearest = nearest_allowed(&signature->graph->symbols.items[symbol], value);
    if (nearest != value)
        fail(cx, FAIL_ARGUMENT,
             "%s is %" PRId64 ", but the export allows at %s %" PRId64
             "; export the model with a wider range",
             symbol_title(cx, signature, symbol), value, value < nearest ? "least" : "most",
             nearest);
}

static void apply_dim(Binder *binder, const fxcc_dim *dim) {
    const Expr *size = size_named(binder->cx, binder->signature, dim->name);
    if (graph_find_symbol(binder->signature->graph, dim->name) < 0) {
        PUSH(binder->cx, binder->equations, (Equation){size, dim->value});
        return;
    }
    binder->values[size->detail] = dim->value;
    binder->known[size->detail] = true;
}

static void check_dim(const Binder *binder, const fxcc_dim *dim) {
    const Graph *graph = binder->signature->graph;
    if (graph_find_symbol(graph, dim->name) >= 0)
        return;
    int64_t value =
        size_evaluate(size_named(binder->cx, binder->signature, dim->name), binder->values).i;
    if (value != dim->value)
        fail(binder->cx, FAIL_ARGUMENT,
             "the %s '%s' cannot be %" PRId64 ": the graph makes it %" PRId64,
             graph_find_parameter(graph, dim->name) < 0 ? "size" : "parameter", dim->name,
             dim->value, value);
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

static void observe(Context *cx, Equations *equations, const Expr *size, int64_t value) {
    if (!is_const(size))
        PUSH(cx, *equations, (Equation){size, value});
}

// Sizes come before strides, so that a wrong layout is reported as one.
static void observe_inputs(Binder *binder) {
    const Port *ports = binder->signature->inputs.items;
    for (int i = 0; i < binder->sizes.input_count; i++) {
        const fxcc_value *given = &binder->sizes.inputs[i];
        if (given->kind == FXCC_NUMBER)
            observe(binder->cx, &binder->equations, ports[i].number, given->number);
        for (int d = 0; given->kind == FXCC_TENSOR && d < given->rank; d++)
            observe(binder->cx, &binder->equations, ports[i].view.size[d], given->sizes[d]);
    }
    for (int i = 0; i < binder->sizes.input_count; i++) {
        const fxcc_value *given = &binder->sizes.inputs[i];
        int rank = given->kind == FXCC_TENSOR && given->strides ? given->rank : 0;
        bool empty = false;
        for (int d = 0; d < rank; d++)
            empty |= given->sizes[d] == 0;
        for (int d = 0; d < rank; d++)
            observe(binder->cx, empty || given->sizes[d] == 1 ? &binder->hints : &binder->equations,
                    ports[i].view.stride[d], given->strides[d]);
    }
}

static void settle_the_rest(Binder *binder) {
    const Graph *graph = binder->signature->graph;
    Solution solution = {graph->symbols.count, binder->values, binder->known};
    for (int i = 0; i < graph->symbols.count; i++)
        if (!binder->known[i] && graph->symbols.items[i].is_stated)
            binder->values[i] = graph->symbols.items[i].stated;
    for (int i = 0; i < graph->symbols.count; i++) {
        if (!binder->known[i])
            solve_equations(binder->cx, binder->equations, solution);
        if (!binder->known[i])
            solve_equations(binder->cx, binder->hints, solution);
        if (binder->known[i])
            continue;
        const GraphSymbol *symbol = &graph->symbols.items[i];
        binder->values[i] =
            symbol->is_stated ? symbol->stated : nearest_allowed(symbol, binder->sizes.fallback);
        binder->known[i] = symbol->is_stated || binder->sizes.fallback > 0;
    }
    for (int i = 0; i < graph->symbols.count; i++) {
        const GraphSymbol *symbol = &graph->symbols.items[i];
        binder->cx->at = symbol->at;
        if (!binder->known[i])
            report(binder->cx, FAIL_ARGUMENT,
                   "the size '%s' has no value; give it one, as in --dim %s=8", symbol->name,
                   symbol->has_range ? symbol_alias(binder->cx, binder->signature, i)
                                     : symbol->name);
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
    const Signature *signature = &program->signature;
    int *alignment = NEW_ARRAY(cx, int, signature->inputs.count + 1);
    for (int i = 0; i < signature->inputs.count; i++) {
        const Buffer *buffer = signature->inputs.items[i].view.buffer;
        alignment[i] = is_loose && buffer && i < host_input_count(signature->graph)
                           ? dtype_size(buffer->dtype)
                           : PACKET_BYTES;
    }
    return (Binding){symbols, alignment, is_loose};
}

static Binder begin_binding(Context *cx, const fxcc_program *program, const fxcc_sizes *sizes) {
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
    else if (binder.sizes.input_count != host_input_count(graph))
        fail(cx, FAIL_ARGUMENT, "the graph takes %d inputs, but %d were given",
             host_input_count(graph), binder.sizes.input_count);
    for (int i = 0; binder.sizes.dims && i < binder.sizes.dim_count; i++)
        apply_dim(&binder, &binder.sizes.dims[i]);
    for (int i = 0; i < binder.sizes.input_count; i++)
        if (binder.sizes.inputs[i].kind != FXCC_NONE)
            check_kind(&binder, i);
    observe_inputs(&binder);
    return binder;
}

const bool *settled_symbols(Context *cx, const fxcc_program *program, const fxcc_sizes *sizes) {
    Binder binder = begin_binding(cx, program, sizes);
    solve_equations(
        cx, binder.equations,
        (Solution){program->signature.graph->symbols.count, binder.values, binder.known});
    return binder.known;
}

Binding bind_sizes(Context *cx, const fxcc_program *program, const fxcc_sizes *sizes) {
    const Graph *graph = program->signature.graph;
    Binder binder = begin_binding(cx, program, sizes);
    settle_the_rest(&binder);
    for (int i = 0; binder.sizes.dims && i < binder.sizes.dim_count; i++)
        check_dim(&binder, &binder.sizes.dims[i]);
    bool is_loose = binder.sizes.any_alignment;
    int *alignment = NEW_ARRAY(cx, int, graph->parameters.count + 1);
    for (int i = 0; i < graph->parameters.count; i++) {
        if (i < binder.sizes.input_count && binder.sizes.inputs[i].kind != FXCC_NONE)
            check_sizes(&binder, i);
        alignment[i] = alignment_of(&binder, i);
        // A bundle has no variants for each way in which some of the inputs may be misaligned.
        is_loose |= program->bundle && alignment[i] < PACKET_BYTES;
    }
    for (int i = 0; i < graph->symbols.count; i++)
        require_allowed(cx, &program->signature, i, binder.values[i]);
    return is_loose ? uniform_binding(cx, program, binder.values, true)
                    : (Binding){binder.values, alignment};
}
