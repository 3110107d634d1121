// Text to graph. The text is parsed, never executed, and its form is told from its content.
#pragma once

#include "ir/graph.h"

// Copies what it needs of `name` and `text`, and makes the text the context's source.
Graph *read_graph(Context *cx, const char *name, const char *text, size_t length);
