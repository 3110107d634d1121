// The small part of Python that graph text is written in, parsed one logical line at a time.
#pragma once

#include "ir/graph.h"

enum { MAX_NESTING = 100 };

typedef enum {
    STATEMENT_ASSIGN,
    STATEMENT_EXPRESSION,
    STATEMENT_RETURN,
    STATEMENT_DEF
} StatementKind;

// `name: annotation = value`. A parameter of a def is one too, and may lack either part.
typedef struct Statement Statement;
typedef VEC(Statement *) StatementList;

struct Statement {
    StatementKind kind;
    Location at;
    const char *name;
    Term *annotation, *value;
    StatementList parameters;
};

// What the scanner and the parser share.
typedef struct {
    Context *cx;
    Location next;
    StatementList statements;
} Parse;

// Parses `length` bytes that start at `at`. Line breaks inside them are white space.
StatementList parse_statements(Context *cx, const char *text, size_t length, Location at);

Term *term_new(Context *cx, TermKind kind, Location at, const char *text);
Term *term_add(Context *cx, Term *term, Term *item);
Term *term_int(Context *cx, Location at, int64_t value);
// `b` is NULL for a prefix operator. A minus before a literal becomes part of it.
Term *term_operator(Context *cx, Location at, const char *text, Term *a, Term *b);
