// Text to graph. The text is parsed, never executed, and its form is told from its content.
#pragma once

#include "ir/graph.h"
#include "ir/map.h"

// The caller's word on an input, a constant or a name that a fragment lacks.
typedef struct {
    const char *name, *type;
    bool is_fallback; // it yields to a type in the text, and may name nothing
} GivenType;

typedef struct {
    int number; // which of the text's graphs, from 1; zero is the last at ATen's level
    VEC(GivenType) types;
    Graph **accepted; // NULL, or where the graph goes once it has its nodes, even if it then fails
} ReadOptions;

// Copies what it needs of its arguments, and makes the text the context's source.
Graph *read_graph(Context *cx, const char *name, const char *text, size_t length,
                  ReadOptions options);
// The set of the names that its nodes and its result read.
Map graph_names_read(Context *cx, const Graph *graph);
// A line for each graph: its number, line, level, statements, whether it is the default, and its
// title, between tabs.
void list_graphs(Context *cx, Text *out, const char *name, const char *text, size_t length);
