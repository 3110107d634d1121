// Inductor's fragments list one kernel's nodes, and leave some out. A name that is not defined may
// be an input or a missing node, and only the caller can say which.
#include "grammar/reader.h"

typedef struct {
    Reader *reader;
    Map defined;
    TermList missing;
} Resolver;

// The kernel's own buffers are listed as placeholders too: those that it computes or returns.
static void drop_own_buffers(Reader *reader) {
    Context *cx = reader->cx;
    Graph *graph = reader->graph;
    Map own = {0}, returned = {0};
    EACH (node, graph->nodes)
        names_put(cx, &own, node->name, node);
    if (graph->result)
        collect_names(cx, &returned, graph->result);
    int kept = 0;
    EACH (parameter, graph->parameters) {
        if (names_get(&own, parameter->name) ||
            (names_get(&returned, parameter->name) && !names_get(&reader->given, parameter->name)))
            continue;
        names_put(cx, &own, parameter->name, parameter->name);
        graph->parameters.items[kept++] = *parameter;
    }
    graph->parameters.count = kept;
}

// The arguments that are the sizes of the call's result, if it has such.
static TermList size_arguments(const Term *call) {
    static const struct {
        const char *op;
        int position;
    } ops[] = {{"view", 1},
               {"reshape", 1},
               {"_unsafe_view", 1},
               {"expand", 1},
               {"full", 0},
               {"empty", 0},
               {"zeros", 0},
               {"ones", 0},
               {"rand", 0},
               {"randn", 0},
               {"prims.inductor_random", 0},
               {"prims.inductor_randint", 2}};
    if (term_calls(call, "prims.iota"))
        return (TermList){call->items.items, MIN(call->items.count, 1), 0};
    for (int i = 0; i < COUNT_OF(ops); i++) {
        const Term *sizes = term_calls(call, ops[i].op) ? term_item(call, ops[i].position) : NULL;
        if (sizes && sizes->kind == TERM_LIST)
            return sizes->items;
    }
    return (TermList){0};
}

// A size that is not defined is the one in its node's annotation. Adds a node for each to
// `settled`.
static void settle_sizes(Resolver *resolver, Graph *settled) {
    Reader *reader = resolver->reader;
    Context *cx = reader->cx;
    EACH (node, reader->graph->nodes) {
        TermList sizes = size_arguments(node->value);
        for (int d = 0; sizes.count == node->type.sizes.count && d < sizes.count; d++) {
            const Term *name = sizes.items[d];
            if (name->kind != TERM_NAME || names_get(&resolver->defined, name->text) ||
                names_get(&reader->given, name->text))
                continue;
            names_put(cx, &resolver->defined, name->text, name);
            PUSH(cx, reader->sizes, node->type.sizes.items[d]);
            PUSH(cx, settled->nodes, (Node){name->text, name->at, {0}, node->type.sizes.items[d]});
        }
    }
}

static void find_missing(Resolver *resolver, Term *term) {
    Reader *reader = resolver->reader;
    EACH (item, term->items)
        find_missing(resolver, *item);
    if (term->kind != TERM_NAME || strchr(term->text, '.') ||
        names_get(&resolver->defined, term->text))
        return;
    names_put(reader->cx, &resolver->defined, term->text, term);
    if (names_get(&reader->given, term->text))
        add_parameter(reader, term->text, term->at, (Type){0});
    else
        PUSH(reader->cx, resolver->missing, term);
}

static _Noreturn void refuse_missing(Context *cx, TermList missing) {
    enum { MOST_NAMED = 40 };
    Text names = {0};
    for (int i = 0; i < MIN(missing.count, MOST_NAMED); i++)
        text_printf(cx, &names, "%s%s", i ? ", " : "", missing.items[i]->text);
    fail_at(cx, missing.items[0]->at, FAIL_GRAPH,
            "these names are undefined: %s%s. Each is an input or a node that was left out, and "
            "fxcc does not guess; give each input a type, as in --input '%s=f32[4, 8]', or print "
            "the whole graph with TORCH_LOGS=post_grad_graphs",
            names.data, missing.count > MOST_NAMED ? " and more" : "", missing.items[0]->text);
}

static Term *unread_nodes(Reader *reader) {
    Context *cx = reader->cx;
    Map used = {0};
    EACH (node, reader->graph->nodes)
        collect_names(cx, &used, node->value);
    Term *result = term_new(cx, TERM_LIST, reader->listed->at, NULL);
    EACH (node, reader->graph->nodes)
        if (!names_get(&used, node->name))
            term_add(cx, result, term_new(cx, TERM_NAME, node->at, node->name));
    cx->at = (Location){0};
    note(cx,
         "the fragment returns none of its nodes, so its results are those that it never reads");
    return result;
}

// A result keeps its position even where it is a buffer that no node stands for.
static void settle_results(Resolver *resolver) {
    Reader *reader = resolver->reader;
    Term *result = reader->graph->result;
    int kept = result && result->kind != TERM_LIST;
    for (int i = 0; result && i < result->items.count; i++) {
        Term *item = result->items.items[i];
        if (item->kind != TERM_NAME || names_get(&resolver->defined, item->text)) {
            kept++;
            continue;
        }
        reader->cx->at = item->at;
        warn(reader->cx, "no node of the fragment defines '%s', so that result is None",
             item->text);
        item->kind = TERM_NONE;
    }
    if (!kept)
        reader->graph->result = unread_nodes(reader);
}

void resolve_percent(Reader *reader) {
    Context *cx = reader->cx;
    Graph *graph = reader->graph, settled = {0};
    bool is_fragment = reader->listed->level == LEVEL_FRAGMENT;
    if (is_fragment)
        drop_own_buffers(reader);
    Resolver resolver = {reader};
    EACH (parameter, graph->parameters)
        names_put(cx, &resolver.defined, parameter->name, parameter->name);
    EACH (node, graph->nodes)
        names_put(cx, &resolver.defined, node->name, node->name);
    settle_sizes(&resolver, &settled);
    EACH (node, graph->nodes) {
        find_missing(&resolver, node->value);
        PUSH(cx, settled.nodes, *node);
    }
    if (!is_fragment)
        find_missing(&resolver, graph->result);
    if (resolver.missing.count)
        refuse_missing(cx, resolver.missing);
    if (is_fragment)
        settle_results(&resolver);
    graph->nodes = settled.nodes;
}
