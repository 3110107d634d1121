// Older repro files pass sizes as unnamed integers, and never define the symbols in their shapes.
// Lowering the graph with each integer for each symbol shows which values its uses allow.
#include "passes/passes.h"

#include <string.h>

enum { MOST_TRIALS = 256, MOST_NODE_TRIALS = 200000 };

typedef struct {
    Graph *graph;
    IntList unknown; // symbols
    VEC(int64_t) candidates;
    int64_t *values; // of all symbols, in the trial at hand
} Search;

static void lower_trial(Context *cx, void *data) {
    const Search *search = data;
    for (int i = 0; i < search->graph->symbols.count; i++)
        PUSH(cx, cx->symbols,
             (Symbol){search->graph->symbols.items[i].name, MIN(search->values[i], 0), INT64_MAX});
    cx->examples = cx->planned = search->values;
    cx->source = (Source){"", ""};
    lower_graph(cx, &(Plan){.graph = search->graph});
}

static bool lowers(Search *search) {
    Context scratch = {0};
    bool ok = context_try(&scratch, lower_trial, search);
    context_release(&scratch);
    return ok;
}

// Leaves in `found` the value that each symbol has in every assignment that works, or -1.
static bool try_all(Search *search, int trials, int64_t *found, int64_t *working) {
    bool any = false;
    for (int trial = 0; trial < trials; trial++) {
        int rest = trial;
        EACH (symbol, search->unknown) {
            search->values[*symbol] = search->candidates.items[rest % search->candidates.count];
            rest /= search->candidates.count;
        }
        if (!lowers(search))
            continue;
        EACH (symbol, search->unknown) {
            working[*symbol] = search->values[*symbol];
            found[*symbol] = !any || found[*symbol] == working[*symbol] ? working[*symbol] : -1;
        }
        any = true;
    }
    return any;
}

// Whether the uses rule out other values too, and not only the other candidates.
static bool is_pinned(Search *search, int symbol) {
    int64_t value = search->values[symbol];
    const int64_t others[] = {value + 1, value - 1, 2 * value};
    bool pinned = true;
    for (int i = 0; pinned && i < COUNT_OF(others); i++) {
        search->values[symbol] = others[i];
        pinned = !lowers(search);
    }
    search->values[symbol] = value;
    return pinned;
}

// Makes the one integer input of the symbol's value stand for it, so that both change together.
static void tie(Context *cx, Graph *graph, const char *name) {
    GraphSymbol *symbol = &graph->symbols.items[graph_find_symbol(graph, name)];
    GraphSymbol *loose = NULL;
    int others = 0;
    EACH (other, graph->symbols) {
        bool is_equal = other != symbol && other->is_stated && other->stated == symbol->stated;
        loose = is_equal && other->is_loose ? other : loose;
        others += is_equal;
    }
    int input = loose && others == 1 ? graph_find_parameter(graph, loose->name) : -1;
    if (input < 0 || !graph->parameters.items[input].type.number)
        return;
    graph->parameters.items[input].type.number =
        CLONE(cx, (Term){.kind = TERM_NAME, .at = loose->at, .text = name});
    // Symbols stay in the order of their first use.
    GraphSymbol *spare = MAX(symbol, loose);
    *MIN(symbol, loose) = *symbol;
    graph->symbols.count--;
    memmove(spare, spare + 1,
            (size_t)(graph->symbols.items + graph->symbols.count - spare) * sizeof *spare);
}

static Search prepare_search(Context *cx, Graph *graph) {
    Search search = {graph, .values = NEW_ARRAY(cx, int64_t, graph->symbols.count)};
    for (int i = 0; i < graph->symbols.count; i++) {
        const GraphSymbol *symbol = &graph->symbols.items[i];
        search.values[i] = symbol->stated;
        if (!symbol->is_stated)
            PUSH(cx, search.unknown, i);
        if (symbol->is_loose && symbol->stated > 1 && symbol->stated < INT32_MAX &&
            !ANY(candidate, search.candidates, *candidate == symbol->stated))
            PUSH(cx, search.candidates, symbol->stated);
    }
    return search;
}

void infer_symbols(Context *cx, Graph *graph) {
    Search search = prepare_search(cx, graph);
    int64_t trials = search.unknown.count > 0;
    for (int i = 0; i < search.unknown.count && trials <= MOST_TRIALS; i++)
        trials *= search.candidates.count;
    int64_t *found = NEW_ARRAY(cx, int64_t, graph->symbols.count);
    int64_t *working = arena_copy(cx, search.values, (size_t)graph->symbols.count, sizeof *working);
    if (trials > MOST_TRIALS ||
        (trials + search.unknown.count) * graph->nodes.count > MOST_NODE_TRIALS ||
        !try_all(&search, (int)trials, found, working))
        return;
    search.values = working;
    VEC(const char *) settled = {0};
    EACH (number, search.unknown) {
        GraphSymbol *symbol = &graph->symbols.items[*number];
        if (found[*number] < 0 || !is_pinned(&search, *number))
            continue;
        symbol->is_stated = true;
        symbol->stated = found[*number];
        PUSH(cx, settled, symbol->name);
    }
    EACH (name, settled)
        tie(cx, graph, *name);
}
