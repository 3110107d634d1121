// Finds the graphs in a text without parsing them, since a log may hold thousands.
#pragma once

#include "grammar/lines.h"
#include "ir/map.h"

typedef enum { FORM_PYTHON, FORM_PERCENT } Form;

// A later one is the better default.
typedef enum { LEVEL_SUBGRAPH, LEVEL_TORCH, LEVEL_FRAGMENT, LEVEL_ATEN } Level;

typedef struct {
    Form form;
    Level level;
    const char *title; // what the text calls it; may be empty
    Prefix prefix;
    Cursor start, end; // `end` is the line after its `return` begins
    Location at;
    Location torch_call; // its first call that is no ATen op
    int statements;
    int64_t punctuation;
    bool is_commented, is_complete;
    Map subgraphs; // an attribute of `self` -> the index of the graph that it holds
} Listed;

typedef VEC(Listed) Listing;

// Of the context's source. Fails, with what the text seems to be, if there are none.
Listing find_graphs(Context *cx);
// The index of the last graph of the best level.
int default_graph(Listing listing);
const char *level_name(Level level);
// Whether a call of this dotted name is one that AOTAutograd would have traced away.
bool is_torch_level(const char *name, size_t length);
