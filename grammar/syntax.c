// Making terms, and looking into them.
#include "grammar/syntax.h"

#include <string.h>

Term *parse_term(Context *cx, const char *text, size_t length, Location at) {
    StatementList statements = parse_statements(cx, text, length, at);
    if (statements.count != 1 || statements.items[0]->kind != STATEMENT_EXPRESSION)
        fail_at(cx, at, FAIL_GRAPH, "syntax error: expected one expression here");
    return statements.items[0]->value;
}

const char *name_copy(Context *cx, const char *start, size_t length) {
    if (length > MAX_NAME_BYTES)
        fail(cx, FAIL_GRAPH, "this name is over the limit of %d characters; shorten it",
             MAX_NAME_BYTES);
    return arena_string(cx, start, length);
}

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

Term *term_of(Context *cx, TermKind kind, Location at, const char *text, Term *const *items) {
    Term *term = term_new(cx, kind, at, text);
    while (*items)
        term_add(cx, term, *items++);
    return term;
}

Term *term_attribute(Context *cx, const Term *owner, const char *name) {
    if (owner->kind != TERM_NAME)
        fail_at(cx, owner->at, FAIL_GRAPH, "only a name has attributes; call the ATen op instead");
    const char *dotted = format(cx, "%s.%s", owner->text, name);
    return term_new(cx, TERM_NAME, owner->at, name_copy(cx, dotted, strlen(dotted)));
}

Term *term_without_getattr(Context *cx, Term *call) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    const Term *name =
        term_calls(call, "getattr") && call->items.count == 2 ? call->items.items[1] : NULL;
    if (!name || name->kind != TERM_STRING || !*name->text ||
        name->text[strspn(name->text, letters)])
        return call;
    return term_attribute(cx, call->items.items[0], name->text);
}

bool is_one_of(const char *name, size_t length, const char *words) {
    for (size_t size; (size = strcspn(words, " ")); words += size + (words[size] == ' '))
        if (size == length && !memcmp(words, name, length))
            return true;
    return false;
}

bool is_reserved(const char *name) {
    return (*name >= '0' && *name <= '9') ||
           is_one_of(name, strlen(name), "True False None inf nan def return self");
}

bool term_calls(const Term *term, const char *name) {
    return term && term->kind == TERM_CALL && !strcmp(term->text, name);
}

Term *term_argument(const Term *call, int position, const char *keyword) {
    for (int i = 0; i < call->items.count; i++) {
        Term *item = call->items.items[i];
        if (item->keyword ? !strcmp(item->keyword, keyword) : i == position)
            return item->kind == TERM_NONE ? NULL : item;
    }
    return NULL;
}

Term *term_operator(Context *cx, Location at, const char *text, Term *a, Term *b) {
    if (!b && text[0] == '-' && (a->kind == TERM_INT || a->kind == TERM_FLOAT)) {
        a->value = a->kind == TERM_INT ? (Scalar){.i = (int64_t) - (uint64_t)a->value.i}
                                       : (Scalar){.f = -a->value.f};
        a->at = at;
        return a;
    }
    return TERM(cx, TERM_OPERATOR, at, text, a, b);
}
