// What the readers of the several forms share while they build one graph.
#pragma once

#include "grammar/find.h"
#include "grammar/read.h"
#include "ir/map.h"

typedef struct {
    Context *cx;
    Graph *graph;
    Listing listing;
    const Listed *listed;
    Cursor before, body; // the unwrapped text up to the graph, and from it to the next graph
    Map given;           // name -> GivenType
    Map stated;          // size symbol -> the Term of its value
    Map loose;           // the symbols that stand for nothing but an integer parameter
    Map constants;       // an attribute of `self` -> what is known of its tensor
    TermList sizes;      // more expressions whose names are size symbols
    Graph **accepted;
    const char *ranges; // an export's `Range constraints`
} Reader;

// A part of a list, or NULL.
static inline Term *term_item(const Term *list, int index) {
    return list && index < list->items.count ? list->items.items[index] : NULL;
}

// read.c
// Checks the extent of the listed graph, and sets `before` and `body`.
void open_graph(Reader *reader);
void add_parameter(Reader *reader, const char *name, Location at, Type type);
// torch.ops.aten.sum.default becomes `sum`. No term may go through this twice.
void shorten_op_names(Context *cx, Term *term);
void append_node(Reader *reader, Node node);
// Does both of those.
void add_node(Reader *reader, const char *name, Location at, Type type, Term *value);
// Adds to the set `names` those that `term` reads.
void collect_names(Context *cx, Map *names, const Term *term);

// types.c
// "f32[4, 8][8, 1]cuda:0" or "Sym(s0)", quoted or not. Anything else says nothing that fxcc uses.
Type read_type(Context *cx, Term *annotation);
// Of a name such as torch.float32; NULL is float32.
DType read_dtype(Context *cx, const Term *name);
// The caller's type for `name` if there is one that counts, else `declared`.
Type given_type(Reader *reader, const char *name, Type declared);
// Uses up the caller's type for a node, such as the result of a custom op.
void give_node_type(Reader *reader, Node *node);
// Gives each parameter its final type, and the graph its symbols.
void finish_types(Reader *reader);

// The forms. The first returns where the function ends.
Cursor read_python(Reader *reader);
void read_percent(Reader *reader);
// Settles which names of a `%` graph are inputs and results, and fails on those that are missing.
void resolve_percent(Reader *reader);
void read_repro(Reader *reader, Cursor after);
void read_export_signature(Reader *reader, Cursor after);
// Puts the nodes of each subgraph that is simply called in the place of its call.
void inline_subgraphs(Reader *reader);
// Leaves out of an export what only its assertions about data need.
void drop_data_assertions(Reader *reader);

// constants.c
bool mutates(const Term *term);
// The names on which a result or a mutation depends.
Map live_names(Context *cx, const Graph *graph);
// Notes the tensors that `text` defines for the module at `path`, such as "self.part".
void find_definitions(Reader *reader, Cursor text, const char *path);
// Once the graph has its symbols.
void read_export_ranges(Reader *reader);
// Turns each `self.name` into a value or an input.
void read_constants(Reader *reader);

// refuse.c
_Noreturn void refuse_torch_level(Context *cx, Location at);
// Ends the reading of statements.
void accept_nodes(Reader *reader);
