// Walks, rewrites and the substitution of axes.
#include "ir/walk.h"

#include "ir/index.h"

// Unlike a Map's entry, a mark is free again in the next round, so the table stays as small as the
// longest walk. That took about 5% off the compile time of whole models, on x86-64.
typedef struct Mark {
    const Expr *node;
    uint64_t until; // the round that frees it
} Mark;

// The mark of `e`, or the free one that it would get.
static Mark *find_mark(const Walk *walk, const Expr *e) {
    for (uint32_t at = e->hash;; at++) {
        Mark *mark = &walk->marks[at & (walk->capacity - 1)];
        if (mark->until <= walk->round || mark->node == e)
            return mark;
    }
}

static bool holds(const Walk *walk, const Expr *e) {
    return walk->capacity && find_mark(walk, e)->until > walk->round;
}

static void append(Context *cx, Walk *walk, Expr *e) {
    if (2 * (uint32_t)walk->nodes.count >= walk->capacity) {
        walk->capacity = MAX(16, 4 * walk->capacity);
        walk->marks = NEW_ARRAY(cx, Mark, walk->capacity);
        EACH (node, walk->nodes)
            *find_mark(walk, *node) = (Mark){*node, walk->round + 1};
    }
    *find_mark(walk, e) = (Mark){e, walk->round + 1};
    PUSH(cx, walk->nodes, e);
}

static void add(Context *cx, Walk *walk, Expr *e, unsigned has, bool shallow) {
    if ((has && !(e->has & has)) || holds(walk, e))
        return;
    for (int i = 0; e->op != OP_AXIS && !(shallow && e->op == OP_REDUCE) && i < e->count; i++)
        add(cx, walk, e->args[i], has, shallow);
    append(cx, walk, e);
}

ExprList expr_nodes(Context *cx, Expr *e, unsigned has) {
    Walk walk = {0};
    add(cx, &walk, e, has, false);
    return walk.nodes;
}

void walk_add_shallow(Context *cx, Walk *walk, Expr *e) {
    add(cx, walk, e, 0, true);
}

void walk_begin(Context *cx) {
    cx->walk = cx->walk ? cx->walk : NEW(cx, Walk);
    cx->walk->round++;
    cx->walk->nodes.count = 0;
}

ExprList walk_on(Context *cx, Expr *e, unsigned has) {
    add(cx, cx->walk, e, has, false);
    return cx->walk->nodes;
}

ExprList walk_shallow(Context *cx, ExprList roots) {
    walk_begin(cx);
    EACH (root, roots)
        add(cx, cx->walk, *root, 0, true);
    return cx->walk->nodes;
}

bool expr_contains(Context *cx, Expr *e, const Expr *part) {
    walk_begin(cx);
    return ANY(node, walk_on(cx, e, part->has & -part->has), *node == part);
}

static Expr *rebuild_over_rewritten(Rewriter *rewriter, Expr *e) {
    Expr *few[6];
    Expr **args = e->count <= COUNT_OF(few) ? few : NEW_ARRAY(rewriter->cx, Expr *, e->count);
    bool changed = false;
    for (int i = 0; i < e->count; i++) {
        args[i] = rewrite(rewriter, e->args[i]);
        changed |= args[i] != e->args[i];
        // The branch not taken may be large, and need not even make sense.
        if (e->op == OP_SELECT && i == 0 && is_const(args[0]))
            return rewrite(rewriter, e->args[args[0]->value.i ? 1 : 2]);
    }
    Expr *rebuilt = changed ? expr_rebuild(rewriter->cx, e, args) : e;
    return rewriter->after ? rewriter->after(rewriter, rebuilt) : rebuilt;
}

Expr *rewrite(Rewriter *rewriter, Expr *e) {
    Expr *result = map_get(&rewriter->done, e);
    if (result)
        return result;
    if (rewriter->before)
        result = rewriter->before(rewriter, e);
    if (result == e)
        return e;
    if (!result)
        result = rebuild_over_rewritten(rewriter, e);
    expr_name(result, e->name, e->is_part);
    map_put(rewriter->cx, &rewriter->done, e, result);
    return result;
}

Expr *expr_replace(Context *cx, Expr *e, Expr *from, Expr *to) {
    Rewriter rewriter = {.cx = cx};
    map_put(cx, &rewriter.done, from, to);
    return rewrite(&rewriter, e);
}

static Expr *substitute_node(Rewriter *rewriter, Expr *e) {
    Substitution *substitution = (Substitution *)rewriter;
    if (!(e->all_axes & substitution->changed))
        return e;
    if (e->op == OP_AXIS)
        return substitution->axes[e->detail];
    if (e->op != OP_REDUCE)
        return NULL;
    Expr *args[ARGMAX_EXP_OPERANDS];
    for (int i = 0; i < e->count; i++)
        args[i] = rewrite(rewriter, e->args[i]);
    return expr_reduce(rewriter->cx, e->detail, substitute_axes(substitution, reduced_axes(e)),
                       args, e->count);
}

Substitution substitution_new(Context *cx) {
    return (Substitution){.rewriter = {.cx = cx, .before = substitute_node}};
}

void substitution_set(Substitution *substitution, int slot, Expr *replacement) {
    substitution->axes[slot] = replacement;
    substitution->changed |= AXIS_BIT(slot);
}

Expr *substitute(Substitution *substitution, Expr *e) {
    return rewrite(&substitution->rewriter, e);
}

AxisSet substitute_axes(const Substitution *substitution, AxisSet axes) {
    AxisSet result = axes & ~substitution->changed;
    EACH_AXIS (slot, axes & substitution->changed)
        result |= substitution->axes[slot]->axes;
    return result;
}

Expr *substitute_axis(Context *cx, Expr *e, int slot, Expr *replacement) {
    Substitution substitution = substitution_new(cx);
    substitution_set(&substitution, slot, replacement);
    return substitute(&substitution, e);
}

static Expr *predicate_below(Context *cx, Map *known, Expr *e, bool through_loads) {
    if (!(e->has & HAS_WITHIN) || e->op == OP_REDUCE || (e->op == OP_LOAD && !through_loads))
        return expr_bool(cx, true);
    Expr *predicate = map_get(known, e);
    if (predicate)
        return predicate;
    predicate = predicate_below(cx, known, e->args[0], through_loads);
    // A selection is how a guarded value becomes an ordinary one: only the side taken counts.
    if (e->op == OP_SELECT) {
        Expr *then = predicate_below(cx, known, e->args[1], through_loads);
        Expr *otherwise = predicate_below(cx, known, e->args[2], through_loads);
        predicate =
            expr_binary(cx, OP_AND, predicate, expr_select(cx, e->args[0], then, otherwise));
    } else {
        for (int i = 1; i < e->count; i++)
            predicate = expr_binary(cx, OP_AND, predicate,
                                    predicate_below(cx, known, e->args[i], through_loads));
    }
    if (e->op == OP_WITHIN)
        predicate = expr_binary(cx, OP_AND, predicate, index_in_range(cx, e->args[0], e->args[1]));
    map_put(cx, known, e, predicate);
    return predicate;
}

Expr *predicate_of_offset(Context *cx, Expr *offset) {
    return predicate_below(cx, &(Map){0}, offset, false);
}

Expr *predicate_of_value(Context *cx, Expr *e) {
    return predicate_below(cx, &(Map){0}, e, true);
}

static Expr *keep_unpredicated(Rewriter *rewriter, Expr *e) {
    if (!(e->has & HAS_WITHIN) || e->op == OP_LOAD)
        return e;
    if (e->op != OP_WITHIN)
        return NULL;
    return is_int(e->args[1], 1) ? index_const(rewriter->cx, 0) : rewrite(rewriter, e->args[0]);
}

Expr *without_predicates(Context *cx, Expr *e) {
    return rewrite(&(Rewriter){.cx = cx, .before = keep_unpredicated}, e);
}
