// Picks one graph of the text, strips its wrapping, and hands it to the reader of its form.
#include "grammar/decode.h"
#include "grammar/reader.h"

void add_parameter(Reader *reader, const char *name, Location at, Type type) {
    if (reader->graph->parameters.count == MAX_INPUTS)
        fail_at(reader->cx, at, FAIL_GRAPH, "the graph has over the limit of %d inputs; split it",
                MAX_INPUTS);
    PUSH(reader->cx, reader->graph->parameters, (Parameter){.name = name, .at = at, .type = type});
}

// torch.ops.aten.sum.dim_IntList is `sum`; other namespaces stay: `prims.iota`.
static const char *short_name(Context *cx, const char *name) {
    static const char *const roots[] = {"torch.ops.", "executorch.exir.dialects.edge._ops."};
    if (starts_with(name, "math_"))
        return format(cx, "math.%s", name + strlen("math_"));
    bool is_op = starts_with(name, "aten.") || starts_with(name, "prims.");
    for (int i = 0; i < COUNT_OF(roots) && !is_op; i++)
        if ((is_op = starts_with(name, roots[i])))
            name += strlen(roots[i]);
    const char *dot = strchr(name, '.');
    if (!is_op || !dot)
        return name;
    const char *start = starts_with(name, "aten.") ? dot + 1 : name;
    return arena_string(cx, start, (size_t)(strchrnul(dot + 1, '.') - start));
}

void shorten_op_names(Context *cx, Term *term) {
    EACH (item, term->items)
        shorten_op_names(cx, *item);
    if (term->kind != TERM_CALL)
        return;
    if (is_torch_level(term->text, strlen(term->text)))
        refuse_torch_level(cx, term->at);
    const char *spelling = term->text;
    term->text = short_name(cx, spelling);
    if (starts_with(spelling, "torch.ops.") && strchr(term->text, '.') &&
        !starts_with(term->text, "prims."))
        term->spelling = spelling;
}

static _Noreturn void refuse_length(Context *cx, Location at) {
    fail_at(cx, at, FAIL_GRAPH, "the graph has over the limit of %d nodes; split it", MAX_NODES);
}

void append_node(Reader *reader, Node node) {
    if (reader->graph->nodes.count == MAX_NODES)
        refuse_length(reader->cx, node.at);
    PUSH(reader->cx, reader->graph->nodes, node);
}

void add_node(Reader *reader, const char *name, Location at, Type type, Term *value) {
    shorten_op_names(reader->cx, value);
    append_node(reader, (Node){name, at, type, value});
}

void collect_names(Context *cx, Map *names, const Term *term) {
    if (term->kind == TERM_NAME)
        names_put(cx, names, term->text, term);
    const char *dot = term->kind == TERM_CALL ? strchr(term->text, '.') : NULL;
    if (dot)
        names_put(cx, names, arena_string(cx, term->text, (size_t)(dot - term->text)), term);
    EACH (item, term->items)
        collect_names(cx, names, *item);
}

Map graph_names_read(Context *cx, const Graph *graph) {
    Map names = {0};
    EACH (node, graph->nodes)
        collect_names(cx, &names, node->value);
    collect_names(cx, &names, graph->result);
    return names;
}

static Listing open_text(Context *cx, const char *name, const char *text, size_t length) {
    cx->source = (Source){format(cx, "%s", name), decode_text(cx, name, text, length)};
    return find_graphs(cx);
}

void list_graphs(Context *cx, Text *out, const char *name, const char *text, size_t length) {
    Listing listing = open_text(cx, name, text, length);
    int chosen = default_graph(listing);
    for (int i = 0; i < listing.count; i++) {
        const Listed *graph = &listing.items[i];
        text_printf(cx, out, "%d\t%d\t%s\t%d\t%s\t%s\n", i + 1, graph->at.line,
                    level_name(graph->level), graph->statements, i == chosen ? "default" : "-",
                    graph->title);
    }
}

static int choose_graph(Context *cx, Listing listing, int number) {
    if (number < 0 || number > listing.count)
        fail(cx, FAIL_ARGUMENT, "there is no graph %d: %s holds %d; see `fxcc list`", number,
             cx->source.name, listing.count);
    int chosen = number ? number - 1 : default_graph(listing), roots = 0;
    EACH (graph, listing)
        roots += graph->level != LEVEL_SUBGRAPH;
    const Listed *graph = &listing.items[chosen];
    if (!number && roots > 1 && graph->level != LEVEL_TORCH)
        note(cx,
             "using graph %d of %d, the last %s (line %d%s%s); `fxcc list` shows them all, and "
             "--graph N picks another",
             chosen + 1, listing.count,
             graph->level == LEVEL_FRAGMENT ? "fragment" : "at ATen level", graph->at.line,
             *graph->title ? ": " : "", graph->title);
    return chosen;
}

static bool is_neighbour(const Listed *graph, const Listed *other) {
    return (other->level != LEVEL_SUBGRAPH || graph->level == LEVEL_SUBGRAPH) &&
           (!graph->prefix.length || line_content(graph->prefix, other->start.at));
}

// What describes a graph lies between it and its neighbours from the same process.
static void unwrap_graph(Reader *reader) {
    const Listed *graph = reader->listed;
    Cursor first = {reader->cx->source.text, 1};
    const char *last = strchr(graph->start.at, '\0');
    EACH (other, reader->listing) {
        if (other->end.at <= graph->start.at && is_neighbour(graph, other))
            first = other->end;
        if (other > graph && other->start.at >= graph->end.at && is_neighbour(graph, other))
            last = MIN(last, other->start.at);
    }
    reader->before = unwrap(reader->cx, graph->prefix, first, graph->start.at);
    reader->body = unwrap(reader->cx, graph->prefix, graph->start,
                          graph->form == FORM_PERCENT ? graph->end.at : last);
}

static void check_extent(Context *cx, const Listed *graph) {
    enum { MOST_LINES_FOR_A_NODE = 2 };
    if (graph->level == LEVEL_TORCH)
        refuse_torch_level(cx, graph->torch_call.line ? graph->torch_call : graph->at);
    if (graph->statements > MOST_LINES_FOR_A_NODE * MAX_NODES)
        refuse_length(cx, graph->at);
    if (graph->punctuation > MAX_PUNCTUATION)
        fail_at(cx, graph->at, FAIL_GRAPH,
                "the graph has over the limit of %d operands and brackets; split it",
                MAX_PUNCTUATION);
}

void open_graph(Reader *reader) {
    check_extent(reader->cx, reader->listed);
    unwrap_graph(reader);
}

Graph *read_graph(Context *cx, const char *name, const char *text, size_t length,
                  ReadOptions options) {
    Listing listing = open_text(cx, name, text, length);
    Reader reader = {.cx = cx,
                     .graph = NEW(cx, Graph),
                     .listing = listing,
                     .listed = &listing.items[choose_graph(cx, listing, options.number)]};
    reader.graph->source = cx->source;
    reader.accepted = options.accepted;
    EACH (given, options.types)
        if (!given->is_fallback || !names_get(&reader.given, given->name))
            names_put(cx, &reader.given, format(cx, "%s", given->name), given);
    open_graph(&reader);
    if (reader.listed->form == FORM_PYTHON) {
        Cursor after = read_python(&reader);
        inline_subgraphs(&reader);
        accept_nodes(&reader);
        read_repro(&reader, after);
        read_export_signature(&reader, after);
    } else {
        read_percent(&reader);
        accept_nodes(&reader);
        resolve_percent(&reader);
    }
    shorten_op_names(cx, reader.graph->result);
    read_constants(&reader);
    EACH (given, options.types)
        if (!given->is_fallback && names_get(&reader.given, given->name) &&
            graph_find_parameter(reader.graph, given->name) < 0)
            fail_at(cx, reader.listed->at, FAIL_ARGUMENT,
                    "a type is given for '%s', but the graph has no such input; check the name",
                    given->name);
    finish_types(&reader);
    read_export_ranges(&reader);
    graph_name_results(cx, reader.graph);
    cx->at = (Location){0};
    return reader.graph;
}
