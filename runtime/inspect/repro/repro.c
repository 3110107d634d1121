// The script is the graph with its ops spelt in full, a table of its inputs, and fixed text around
// them. PyTorch picks each op's overload from the arguments, as fxcc does.
#include "runtime/inspect/repro/repro.h"

#include "ir/map.h"
#include "passes/passes.h"
#include "runtime/instance.h"

#include <inttypes.h>
#include <string.h>

extern const char repro_head_text[], repro_main_text[], repro_philox_text[];

typedef struct {
    Context *cx;
    Text ops; // as list_ops prints them
    Map defined;
    bool draws_seeds;
} Speller;

// The parameters of the op's first form, or NULL.
static const char *parameters_of(const Speller *speller, const char *op) {
    const char *column = format(speller->cx, "\t%s\t", op);
    const char *found = strstr(text_string(&speller->ops), column);
    return found ? found + strlen(column) : NULL;
}

static void give_default(Context *cx, Term *call, const char *keyword, const char *text) {
    EACH (item, call->items)
        if ((*item)->keyword ? !strcmp((*item)->keyword, keyword)
                             : !strcmp(keyword, "device") && (*item)->kind == TERM_CALL &&
                                   !strcmp((*item)->text, keyword))
            return;
    Term value = {.kind = TERM_NAME, .keyword = keyword, .text = text};
    PUSH(cx, call->items, CLONE(cx, value));
}

// fxcc lets a graph leave these out, and PyTorch does not.
static void complete_arguments(Context *cx, Term *call, const char *op, const char *parameters) {
    const char *row = arena_string(cx, parameters, strcspn(parameters, "\n"));
    bool is_factory = !strstr(row, "Tensor") && (strstr(row, "dtype?") || strstr(row, "device"));
    if (is_factory)
        give_default(cx, call, "device", "device()");
    if (strcmp(op, "prims.iota") != 0)
        return;
    give_default(cx, call, "start", "0");
    give_default(cx, call, "step", "1");
    give_default(cx, call, "dtype", "torch.int64");
    give_default(cx, call, "requires_grad", "False");
}

static void spell_call(Speller *speller, Term *call) {
    Context *cx = speller->cx;
    const char *op = call->text, *dot = strchr(op, '.');
    if (!strcmp(op, "device") || !strcmp(op, "torch.device")) {
        call->text = "device";
        return;
    }
    const char *space = dot ? arena_string(cx, op, (size_t)(dot - op)) : "";
    bool is_python = (*op >= 'A' && *op <= 'Z') || !strcmp(space, "torch") ||
                     !strcmp(space, "math") || names_get(&speller->defined, space);
    if (is_python)
        return;
    if (!dot && !parameters_of(speller, op) && parameters_of(speller, format(cx, "prims.%s", op)))
        op = format(cx, "prims.%s", op);
    call->text = format(cx, "torch.ops.%s%s", strchr(op, '.') ? "" : "aten.", op);
    speller->draws_seeds |= !strncmp(op, "prims.inductor_rand", strlen("prims.inductor_rand")) ||
                            !strcmp(op, "prims.inductor_seeds");
    const char *parameters = parameters_of(speller, op);
    if (parameters)
        complete_arguments(cx, call, op, parameters);
}

static Term *spelt(Speller *speller, const Term *term) {
    Term *copy = arena_copy(speller->cx, term, 1, sizeof *term);
    copy->items = (TermList){0};
    EACH (item, term->items) {
        Term *part = spelt(speller, *item);
        PUSH(speller->cx, copy->items, part);
    }
    if (copy->kind == TERM_CALL)
        spell_call(speller, copy);
    return copy;
}

static Graph spelt_graph(Speller *speller, const Graph *graph, const int64_t *symbols) {
    Context *cx = speller->cx;
    Graph copy = {0};
    for (int i = 0; i < graph->symbols.count; i++)
        PUSH(cx, copy.symbols,
             (GraphSymbol){graph->symbols.items[i].name, .is_stated = true, .stated = symbols[i]});
    EACH (parameter, graph->parameters) {
        PUSH(cx, copy.parameters, *parameter);
        copy.parameters.items[copy.parameters.count - 1].target = NULL; // a signature is not Python
        names_put(cx, &speller->defined, parameter->name, parameter);
    }
    EACH (node, graph->nodes) {
        Node own = *node;
        own.value = spelt(speller, node->value);
        PUSH(cx, copy.nodes, own);
        names_put(cx, &speller->defined, node->name, node);
    }
    copy.result = spelt(speller, graph->result);
    return copy;
}

static void print_inputs(Context *cx, Text *out, const Signature *signature,
                         const int64_t *symbols) {
    text_printf(cx, out,
                "\n\n# An integer, or a tensor's dtype, sizes, strides, offset and storage.\n"
                "INPUTS = {\n");
    for (int i = 0; i < signature->inputs.count; i++) {
        fxcc_port port = describe_port(signature, symbols, true, i);
        if (port.kind == FXCC_NUMBER)
            text_printf(cx, out, "    \"%s\": %" PRId64 ",\n", port.name, port.integer);
        else
            text_printf(cx, out, "    \"%s\": (torch.%s, %s, %s, %" PRId64 ", %d),\n", port.name,
                        dtype_info((DType)port.dtype)->torch_name,
                        numbers_text(cx, port.sizes, port.rank),
                        numbers_text(cx, port.strides, port.rank), port.offset, port.owner_input);
    }
    text_printf(cx, out, "}\n\n\n");
}

void repro_print(Context *cx, Text *out, const fxcc_program *program, const int64_t *symbols) {
    Speller speller = {cx};
    list_ops(cx, &speller.ops);
    Graph graph = spelt_graph(&speller, program_graph(cx, program), symbols);
    text_add(cx, out, repro_head_text);
    graph_print(cx, out, &graph);
    print_inputs(cx, out, &program->signature, symbols);
    if (speller.draws_seeds)
        text_printf(cx, out, "%s\n", repro_philox_text);
    text_printf(cx, out, "%s\nif __name__ == \"__main__\":\n    main(%s)\n", repro_main_text,
                speller.draws_seeds ? "CompiledRandomness" : "contextlib.nullcontext");
}
