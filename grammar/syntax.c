// Constructors that the grammar's actions call.
#include "grammar/syntax.h"

Term *term_new(Context *cx, TermKind kind, Location at, const char *text) {
    Term *term = NEW(cx, Term);
    *term = (Term){.kind = kind, .at = at, .text = text};
    return term;
}

Term *term_add(Context *cx, Term *term, Term *item) {
    PUSH(cx, term->items, item);
    term->depth = MAX(term->depth, item->depth + 1);
    if (term->depth > MAX_NESTING) {
        cx->at = item->at;
        fail(cx, FAIL_GRAPH, "this expression nests over %d deep; split it into several lines",
             MAX_NESTING);
    }
    return term;
}

Term *term_int(Context *cx, Location at, int64_t value) {
    Term *term = term_new(cx, TERM_INT, at, NULL);
    term->value.i = value;
    return term;
}

Term *term_operator(Context *cx, Location at, const char *text, Term *a, Term *b) {
    if (!b && text[0] == '-' && (a->kind == TERM_INT || a->kind == TERM_FLOAT)) {
        a->value = a->kind == TERM_INT ? (Scalar){.i = (int64_t) - (uint64_t)a->value.i}
                                       : (Scalar){.f = -a->value.f};
        a->at = at;
        return a;
    }
    Term *term = term_add(cx, term_new(cx, TERM_OPERATOR, at, text), a);
    return b ? term_add(cx, term, b) : term;
}
