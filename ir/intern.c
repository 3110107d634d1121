// Interning: finds or makes the one node of a given shape, and derives its interval and its axes.
#include "ir/interval.h"
#include "ir/kernel.h"

#include <string.h>

static void derive(const Context *cx, Expr *e) {
    static const unsigned own[OP_COUNT] = {
        [OP_LOAD] = HAS_LOAD, [OP_REDUCE] = HAS_REDUCE, [OP_WITHIN] = HAS_WITHIN,
        [OP_SEED] = HAS_SEED, [OP_CHECKED] = HAS_CHECK, [OP_SYMBOL] = HAS_SYMBOL};
    e->has = own[e->op] | (e->op == OP_REDUCE && e->detail == REDUCE_DOT ? HAS_DOT : 0);
    e->depth = e->traversal = 0;
    e->axes = e->all_axes = e->op == OP_AXIS ? AXIS_BIT(e->detail) : 0;
    for (int i = 0; i < e->count; i++) {
        e->has |= e->args[i]->has;
        e->axes |= e->args[i]->axes;
        e->all_axes |= e->args[i]->all_axes;
        e->depth = MAX(e->depth, e->args[i]->depth + 1);
        e->traversal = MAX(e->traversal, e->args[i]->traversal + (e->op == OP_RESULT));
    }
    if (e->op == OP_REDUCE) {
        e->axes &= ~reduced_axes(e);
        e->all_axes |= reduced_axes(e);
    }
    bool countable = dtype_info(e->dtype)->class <= CLASS_INT;
    Interval range = countable ? derive_interval(cx, e) : (Interval){INT64_MIN, INT64_MAX};
    e->lo = range.lo;
    e->hi = range.hi;
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    return ((hash << 23 | hash >> 41) ^ word) * 0x9E3779B97F4A7C15U;
}

static uint32_t hash_shape(const Expr *e) {
    uint64_t hash = mix(e->op | e->dtype << 8 | (uint64_t)e->detail << 16, 1);
    hash = mix(mix(hash, (uint64_t)e->value.i), (uintptr_t)e->buffer);
    for (int i = 0; i < e->count; i++)
        hash = mix(mix(hash, e->args[i]->id), e->coefs ? (uint64_t)e->coefs[i] : 0);
    return (uint32_t)(hash >> 32);
}

static bool same_shape(const Expr *a, const Expr *b) {
    if (a->hash != b->hash || a->op != b->op || a->dtype != b->dtype || a->detail != b->detail ||
        a->value.i != b->value.i || a->buffer != b->buffer || a->count != b->count)
        return false;
    for (int i = 0; i < a->count; i++)
        if (a->args[i] != b->args[i] || (a->coefs && a->coefs[i] != b->coefs[i]))
            return false;
    return true;
}

static Expr **find_slot(Expr **table, uint32_t capacity, const Expr *shape) {
    for (uint32_t at = shape->hash;; at++) {
        Expr **slot = &table[at & (capacity - 1)];
        if (!*slot || same_shape(*slot, shape))
            return slot;
    }
}

static void grow_table(Context *cx) {
    uint32_t capacity = MAX(1024, 4 * cx->interned_capacity);
    Expr **table = NEW_ARRAY(cx, Expr *, capacity);
    for (uint32_t i = 0; i < cx->interned_capacity; i++)
        if (cx->interned[i])
            *find_slot(table, capacity, cx->interned[i]) = cx->interned[i];
    cx->interned = table;
    cx->interned_capacity = capacity;
}

Expr *expr_intern(Context *cx, Expr shape) {
    if (2 * cx->interned_count >= cx->interned_capacity)
        grow_table(cx);
    shape.hash = hash_shape(&shape);
    Expr **slot = find_slot(cx->interned, cx->interned_capacity, &shape);
    if (*slot)
        return *slot;
    size_t count = (size_t)shape.count;
    Expr *e = arena_alloc(cx, 1, sizeof *e + count * sizeof(Expr *));
    *e = shape;
    e->args = count ? memcpy(e + 1, shape.args, count * sizeof(Expr *)) : NULL;
    if (shape.coefs)
        e->coefs = arena_copy(cx, shape.coefs, count, sizeof *shape.coefs);
    e->id = cx->interned_count++;
    derive(cx, e);
    return *slot = e;
}

void expr_name(Expr *e, const char *name, bool is_part) {
    // A load has its buffer's name, and what comes from indices alone may serve many nodes.
    if (!name || e->op == OP_LOAD || !(e->has & (HAS_LOAD | HAS_SEED)) ||
        (e->name && (is_part || !e->is_part)))
        return;
    // A rounding is often left to the store, so the name goes to what is rounded.
    bool hands_down = e->op == OP_RESULT || (e->op == OP_CAST && is_narrow(e->dtype));
    e->name = name;
    e->is_part = is_part || (hands_down && e->args[0]->op != OP_LOAD);
    for (int i = 0; i < e->count; i++)
        expr_name(e->args[i], name, is_part || !hands_down);
}
