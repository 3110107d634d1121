// The small part of Python that graph text is written in, parsed one logical line at a time.
#pragma once

#include "grammar/limits.h"
#include "ir/graph.h"

typedef enum {
    STATEMENT_ASSIGN,
    STATEMENT_UNPACK, // the names are its `parameters`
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
    const Term *chained; // the last value that several names were assigned
    bool is_own;
} Parse;

// Parses `length` bytes that start at `at`. Line breaks inside them are white space.
StatementList parse_statements(Context *cx, const char *text, size_t length, Location at);

// Parses text from fxcc's own tables, in which a name may start with `$`. All of it lies at `at`.
StatementList parse_own(Context *cx, const char *text, Location at);

// The one expression that `text` holds.
Term *parse_term(Context *cx, const char *text, size_t length, Location at);

const char *name_copy(Context *cx, const char *start, size_t length);
Term *term_new(Context *cx, TermKind kind, Location at, const char *text);
Term *term_add(Context *cx, Term *term, Term *item);
Term *term_int(Context *cx, Location at, int64_t value);
// `items` ends with NULL.
Term *term_of(Context *cx, TermKind kind, Location at, const char *text, Term *const *items);
#define TERM(cx, kind, at, text, ...) term_of(cx, kind, at, text, (Term *[]){__VA_ARGS__, NULL})
// The dotted name `owner.name`.
Term *term_attribute(Context *cx, const Term *owner, const char *name);
// getattr(self.layers, "0") is self.layers.0; any other call stays as it is.
Term *term_without_getattr(Context *cx, Term *call);
// Whether the `length` bytes at `name` are one of the `words`, which spaces part.
bool is_one_of(const char *name, size_t length, const char *words);
// Whether the short form could not use this as the name of a value.
bool is_reserved(const char *name);
bool term_calls(const Term *term, const char *name);
// The argument at `position` or named `keyword`; NULL where it is absent or None.
Term *term_argument(const Term *call, int position, const char *keyword);
// `b` is NULL for a prefix operator. A minus before a literal becomes part of it.
Term *term_operator(Context *cx, Location at, const char *text, Term *a, Term *b);
