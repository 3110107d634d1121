// Look-ups in a graph, and its short printed form.
#include "ir/graph.h"

#include "ir/map.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int graph_find_symbol(const Graph *graph, const char *name) {
    for (int i = 0; i < graph->symbols.count; i++)
        if (!strcmp(graph->symbols.items[i].name, name))
            return i;
    return -1;
}

int graph_find_parameter(const Graph *graph, const char *name) {
    for (int i = 0; i < graph->parameters.count; i++)
        if (!strcmp(graph->parameters.items[i].name, name))
            return i;
    return -1;
}

int output_position(const char *name) {
    enum { PREFIX = sizeof "out" - 1, MOST_DIGITS = 8 };
    size_t digits = strncmp(name, "out", PREFIX) ? 0 : strspn(name + PREFIX, "0123456789");
    return digits && digits <= MOST_DIGITS && !name[PREFIX + digits]
               ? (int)strtol(name + PREFIX, NULL, 10)
               : -1;
}

TermList graph_results(Context *cx, const Graph *graph) {
    TermList results = {0};
    if (graph->result->kind != TERM_LIST)
        PUSH(cx, results, graph->result);
    return results.count ? results : graph->result->items;
}

void graph_keep(Context *cx, Graph *graph, const char *name) {
    int at = graph->nodes.count - 1;
    while (at >= 0 && strcmp(graph->nodes.items[at].name, name) != 0)
        at--;
    if (at < 0)
        fail(cx, FAIL_ARGUMENT, "%s has no node '%s' to keep; name the left side of a statement",
             graph->source.name, name);
    Term list = {TERM_LIST, graph->result->at, .items = graph_results(cx, graph)};
    Term kept = {TERM_NAME, list.at, .text = graph->nodes.items[at].name};
    PUSH(cx, list.items, CLONE(cx, kept));
    graph->result = CLONE(cx, list);
}

static void print_term(Context *cx, Text *out, const Term *term);

static void print_items(Context *cx, Text *out, const TermList *items, int first,
                        const char *brackets) {
    text_append(cx, out, brackets, 1);
    for (int i = first; i < items->count; i++) {
        text_add(cx, out, i > first ? ", " : "");
        if (*brackets == '{')
            text_printf(
                cx, out, "%s: ",
                term_text(cx, &(Term){TERM_STRING,
                                      .text = items->items[i]->key ? items->items[i]->key : ""}));
        else if (items->items[i]->keyword)
            text_printf(cx, out, "%s=", items->items[i]->keyword);
        print_term(cx, out, items->items[i]);
    }
    text_append(cx, out, brackets + 1, 1);
}

static void print_operand(Context *cx, Text *out, const Term *term) {
    bool negative = (term->kind == TERM_INT || term->kind == TERM_FLOAT) && term->value.i < 0;
    bool enclosed = term->kind == TERM_OPERATOR || negative;
    text_add(cx, out, enclosed ? "(" : "");
    print_term(cx, out, term);
    text_add(cx, out, enclosed ? ")" : "");
}

static void print_string(Context *cx, Text *out, const char *text) {
    text_append(cx, out, "'", 1);
    for (; *text; text++)
        text_printf(cx, out, "%s%c", *text == '\'' || *text == '\\' ? "\\" : "",
                    (unsigned char)*text < ' ' ? ' ' : *text);
    text_append(cx, out, "'", 1);
}

static void print_term(Context *cx, Text *out, const Term *term) {
    switch (term->kind) {
    case TERM_INT: text_printf(cx, out, "%" PRId64, term->value.i); break;
    case TERM_FLOAT: text_add(cx, out, float_text(cx, term->value.f, false)); break;
    case TERM_BOOL: text_add(cx, out, term->value.i ? "True" : "False"); break;
    case TERM_NONE: text_printf(cx, out, "None"); break;
    case TERM_STRING: print_string(cx, out, term->text); break;
    case TERM_NAME: text_add(cx, out, term->text); break;
    case TERM_LIST:
        print_items(cx, out, &term->items, 0,
                    term->keyword && term->items.count && term->items.items[0]->key ? "{}" : "[]");
        break;
    case TERM_CALL:
        text_add(cx, out, term->spelling ? term->spelling : term->text);
        print_items(cx, out, &term->items, 0, "()");
        break;
    case TERM_INDEX:
        print_operand(cx, out, term->items.items[0]);
        print_items(cx, out, &term->items, 1, "[]");
        break;
    case TERM_OPERATOR:
        if (term->items.count == 2)
            print_operand(cx, out, term->items.items[0]);
        text_printf(cx, out, term->items.count == 2 ? " %s " : "%s", term->text);
        print_operand(cx, out, term->items.items[term->items.count - 1]);
        break;
    }
}

const char *term_text(Context *cx, const Term *term) {
    Text text = {0};
    print_term(cx, &text, term);
    return text_string(&text);
}

static void print_type(Context *cx, Text *out, const Type *type) {
    if (type->kind == TYPE_NUMBER)
        text_printf(cx, out, ": \"Sym(%s)\"", term_text(cx, type->number));
    if (type->kind != TYPE_TENSOR)
        return;
    text_printf(cx, out, ": \"%s", dtype_name(type->dtype));
    print_items(cx, out, &type->sizes, 0, "[]");
    if (type->has_strides)
        print_items(cx, out, &type->strides, 0, "[]");
    text_append(cx, out, "\"", 1);
}

const char *declaration_text(Context *cx, const Parameter *parameter) {
    Text text = {0};
    text_add(cx, &text, parameter->name);
    print_type(cx, &text, &parameter->type);
    if (parameter->storage)
        text_printf(cx, &text, " = storage(%d, %s)", parameter->storage,
                    parameter->offset ? term_text(cx, parameter->offset) : "0");
    return text_string(&text);
}

const char *statement_text(Context *cx, const Node *node) {
    Text type = {0};
    print_type(cx, &type, &node->type);
    return format(cx, "%s%s = %s", node->name, text_string(&type), term_text(cx, node->value));
}

static const char *quoted(Context *cx, const char *text) {
    return format(cx, strchr(text, '\'') ? "\"%s\"" : "'%s'", text);
}

// What an export adds to its graph, as PyTorch prints it.
static void print_signature(Context *cx, Text *out, const Graph *graph) {
    Text rows = {0}, ranges = {0};
    EACH (parameter, graph->parameters)
        if (parameter->target)
            text_printf(cx, &rows, "    %s: %s target=%s\n", parameter->name, parameter->lifted_as,
                        quoted(cx, parameter->target));
    EACH (named, graph->output_names)
        text_printf(cx, &rows, "    out%d: USER_OUTPUT target=%s\n", named->position,
                    quoted(cx, named->name));
    EACH (symbol, graph->symbols)
        if (symbol->has_range)
            text_printf(cx, &ranges, "%s%s: VR[%s, %s]", ranges.length ? ", " : "", symbol->name,
                        symbol->lo == INT64_MIN ? "-int_oo" : format(cx, "%" PRId64, symbol->lo),
                        symbol->hi == INT64_MAX ? "int_oo" : format(cx, "%" PRId64, symbol->hi));
    if (rows.length)
        text_printf(cx, out, "Graph signature:\n%s", rows.data);
    if (ranges.length)
        text_printf(cx, out, "Range constraints: {%s}\n", ranges.data);
}

void graph_print(Context *cx, Text *out, const Graph *graph) {
    EACH (symbol, graph->symbols)
        if (symbol->is_stated)
            text_printf(cx, out, "%s = %" PRId64 "\n", symbol->name, symbol->stated);
    text_printf(cx, out, "def forward(");
    EACH (parameter, graph->parameters)
        text_printf(cx, out, "\n    %s,", declaration_text(cx, parameter));
    text_printf(cx, out, "%s):\n", graph->parameters.count ? "\n" : "");
    EACH (node, graph->nodes)
        text_printf(cx, out, "    %s\n", statement_text(cx, node));
    text_printf(cx, out, "    return %s\n", term_text(cx, graph->result));
    print_signature(cx, out, graph);
}

static bool makes_a_call(const Term *term) {
    return term->kind == TERM_CALL || term->kind == TERM_OPERATOR ||
           ANY(item, term->items, makes_a_call(*item));
}

static void name_result(Context *cx, Graph *graph, const Map *taken, Term **place, int position) {
    if (!makes_a_call(*place))
        return;
    const char *name = format(cx, "out%d", position);
    while (names_get(taken, name))
        name = format(cx, "%s_", name);
    PUSH(cx, graph->nodes, (Node){.name = name, .at = (*place)->at, .value = *place});
    *place = CLONE(cx, (Term){.kind = TERM_NAME, .at = (*place)->at, .text = name});
}

void graph_name_results(Context *cx, Graph *graph) {
    if (!makes_a_call(graph->result))
        return;
    Map taken = {0};
    EACH (symbol, graph->symbols)
        names_put(cx, &taken, symbol->name, symbol);
    EACH (parameter, graph->parameters)
        names_put(cx, &taken, parameter->name, parameter);
    EACH (node, graph->nodes)
        names_put(cx, &taken, node->name, node);
    if (graph->result->kind != TERM_LIST)
        name_result(cx, graph, &taken, &graph->result, 0);
    for (int i = 0; i < graph->result->items.count; i++)
        name_result(cx, graph, &taken, &graph->result->items.items[i], i);
}
