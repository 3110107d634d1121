// Looks ahead in the graph, for the ops whose results only their readers describe.
#include "passes/lower/external.h"

#include <string.h>

static Readers *note_name(Lowering *lowering, const Map *defined, const Term *term) {
    Readers *readers = term->kind == TERM_NAME ? names_get(defined, term->text) : NULL;
    if (readers)
        map_put(lowering->cx, &lowering->readers, term, readers);
    return readers;
}

static void note_reads(Lowering *lowering, const Map *defined, const Term *term, int at) {
    Readers *readers = note_name(lowering, defined, term);
    if (readers) {
        readers->last = at;
        readers->is_read_whole = true;
    }
    EACH (item, term->items)
        note_reads(lowering, defined, *item, at);
}

static void note_node(Lowering *lowering, const Map *defined, const Node *node, int at) {
    const Term *value = node->value;
    Term *const *items = value->items.items;
    Readers *first = value->items.count >= 2 ? note_name(lowering, defined, items[0]) : NULL;
    if (first && value->kind == TERM_INDEX && value->items.count == 2 &&
        (items[1]->kind == TERM_STRING || (items[1]->kind == TERM_INT && items[1]->value.i >= 0))) {
        PUSH(lowering->cx, first->items, node);
    } else if (first && value->kind == TERM_CALL && !strcmp(value->text, "copy_")) {
        Readers *source = note_name(lowering, defined, items[1]);
        note_reads(lowering, defined, items[1], at);
        first->is_overwritten = true;
        if (source)
            source->copied_into = first;
    } else {
        note_reads(lowering, defined, value, at);
    }
}

static void define(Lowering *lowering, Map *defined, const char *name, const void *owner) {
    Readers *readers = NEW(lowering->cx, Readers);
    names_put(lowering->cx, defined, name, readers);
    map_put(lowering->cx, &lowering->readers, owner, readers);
}

const Readers *readers_of(Lowering *lowering, const void *node_or_name) {
    static const Readers none;
    const Graph *graph = lowering->plan->graph;
    if (!lowering->readers.count) {
        Map defined = {0};
        EACH (parameter, graph->parameters)
            define(lowering, &defined, parameter->name, parameter);
        EACH (node, graph->nodes) {
            note_node(lowering, &defined, node, (int)(node - graph->nodes.items));
            define(lowering, &defined, node->name, node);
        }
        if (graph->result)
            note_reads(lowering, &defined, graph->result, graph->nodes.count);
    }
    const Readers *readers = map_get(&lowering->readers, node_or_name);
    return readers ? readers : &none;
}
