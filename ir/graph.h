// A graph as its text states it: parameters, one term for each node, and what it returns.
// It is immutable once read; each variant of a program lowers it afresh.
#pragma once

#include "ir/dtype.h"

enum { MAX_RANK = 16 };

typedef enum {
    TERM_INT,
    TERM_FLOAT,
    TERM_BOOL,
    TERM_NONE,
    TERM_STRING,   // text
    TERM_NAME,     // text, which may be dotted
    TERM_LIST,     // items; tuples too
    TERM_CALL,     // text(items); an ATen op is named without its namespace and overload
    TERM_INDEX,    // items[0][the other items]
    TERM_OPERATOR, // text, on one or two items
} TermKind;

typedef struct Term Term;
typedef VEC(Term *) TermList;

struct Term {
    TermKind kind;
    Location at;
    int depth;
    const char *keyword; // of an argument passed by name
    const char *key;     // of an item of a dict
    const char *text;
    const char *spelling; // of a call of neither ATen nor prims: "torch.ops.mine.op.default"
    Scalar value;
    TermList items;
};

typedef enum { TYPE_UNKNOWN, TYPE_TENSOR, TYPE_NUMBER } TypeKind;

typedef struct {
    TypeKind kind;
    DType dtype;
    TermList sizes, strides;
    bool has_strides;
    Term *number;            // the expression inside Sym(...)
    const Term *unsupported; // a dtype that fxcc lacks, for which reading fails in the end
} Type;

typedef struct {
    const char *name;
    Location at;
    Type type;
    int storage;  // parameters with the same number above zero are views of one storage
    Term *offset; // of the first element in that storage; NULL is zero
    // Where an export lifted it out of its module: as what, and PyTorch's name for it.
    const char *lifted_as, *target;
} Parameter;

typedef struct {
    const char *name;
    Location at;
    Type type; // the annotation, if there is one
    Term *value;
} Node;

typedef struct {
    const char *name;
    Location at; // its first use
    bool is_stated;
    int64_t stated;
    bool is_loose; // an integer parameter that the text gives a value but does not tie to the sizes
    bool has_range; // an export's, with both ends
    int64_t lo, hi;
} GraphSymbol;

typedef struct {
    int position;
    const char *name;
} OutputName;

typedef struct {
    Source source;
    VEC(GraphSymbol) symbols;
    VEC(Parameter) parameters;
    VEC(Node) nodes;
    Term *result; // a list, or a single value
    VEC(OutputName) output_names;
    int held_count; // the last parameters, whose values the program holds
} Graph;

static inline int host_input_count(const Graph *graph) {
    return graph->parameters.count - graph->held_count;
}

static inline int64_t nearest_allowed(const GraphSymbol *symbol, int64_t value) {
    return symbol->has_range ? MIN(MAX(value, symbol->lo), symbol->hi) : value;
}

// -1 where there is none.
int graph_find_symbol(const Graph *graph, const char *name);
int graph_find_parameter(const Graph *graph, const char *name);
// 2 for "out2"; -1 for a name of any other kind.
int output_position(const char *name);
// Makes a node of each call in the result, so that every op has a name and a line to be reported
// by.
void graph_name_results(Context *cx, Graph *graph);

// The items of the `return`, or its one value.
TermList graph_results(Context *cx, const Graph *graph);
// Adds the last node of this name to what the graph returns.
void graph_keep(Context *cx, Graph *graph, const char *name);

const char *term_text(Context *cx, const Term *term);
const char *declaration_text(Context *cx, const Parameter *parameter);
const char *statement_text(Context *cx, const Node *node);
// The short form, which reads back as the same graph.
void graph_print(Context *cx, Text *out, const Graph *graph);
