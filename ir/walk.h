// Traversals of expressions. Each visits a shared node once; passes keep depth under MAX_DEPTH.
#pragma once

#include "ir/expr.h"

enum { MAX_DEPTH = 600 };

// Distinct nodes, operands before their users. The zero value is empty.
typedef struct Walk {
    ExprList nodes;
    struct Mark *marks; // a hash set of the nodes
    uint32_t capacity;
    uint64_t round;
} Walk;

// Adds `e` and all below it, but does not enter reductions.
void walk_add_shallow(Context *cx, Walk *walk, Expr *e);
// `e` and all below it; with `has`, only the nodes that have one of these HAS_* flags.
ExprList expr_nodes(Context *cx, Expr *e, unsigned has);
// The same for several roots, in memory that the context reuses: passes ask about a kernel's nodes
// too often to leave a table behind each time. The list lasts until the next walk_begin.
void walk_begin(Context *cx);
ExprList walk_on(Context *cx, Expr *e, unsigned has);
// Begins such a walk, over all of `roots`, that does not enter reductions.
ExprList walk_shallow(Context *cx, ExprList roots);
bool expr_contains(Context *cx, Expr *e, const Expr *part);

// A bottom-up rewrite. One rewriter may serve many roots, which then share its work.
typedef struct Rewriter {
    Context *cx;
    // Optional. Returns a replacement for `e`, which is then not entered, or NULL.
    Expr *(*before)(struct Rewriter *, Expr *e);
    // Optional. Maps each node, already rebuilt over rewritten operands, to its final form.
    Expr *(*after)(struct Rewriter *, Expr *e);
    void *data;
    Map done; // may be filled beforehand with replacements
} Rewriter;

Expr *rewrite(Rewriter *rewriter, Expr *e);
Expr *expr_replace(Context *cx, Expr *e, Expr *from, Expr *to);

// Replaces axes, all at once; a NULL entry keeps its axis. A reduction over a replaced axis runs
// over the axes of the replacement.
typedef struct Substitution {
    Rewriter rewriter;
    Expr *axes[MAX_AXES];
    AxisSet changed;
} Substitution;

Substitution substitution_new(Context *cx);
void substitution_set(Substitution *substitution, int slot, Expr *replacement);
Expr *substitute(Substitution *substitution, Expr *e);
AxisSet substitute_axes(const Substitution *substitution, AxisSet axes);
Expr *substitute_axis(Context *cx, Expr *e, int slot, Expr *replacement);

// True where every OP_WITHIN that `offset` is built from has its operand in range.
Expr *predicate_of_offset(Context *cx, Expr *offset);
// The same for every OP_WITHIN below `e`, through loads too.
Expr *predicate_of_value(Context *cx, Expr *e);
// `e` with each OP_WITHIN replaced by its operand: the same wherever its predicate holds.
Expr *without_predicates(Context *cx, Expr *e);
