// Interning: finds or makes the one node of a given shape, and derives its interval and its axes.
#include "ir/kernel.h"
#include "ir/scalar.h"

#include <string.h>

typedef struct {
    int64_t lo, hi;
} Interval;

static const Interval unbounded = {INT64_MIN, INT64_MAX};

static bool is_bounded(Interval a) {
    return a.lo != INT64_MIN && a.hi != INT64_MAX;
}

static Interval interval_of(const Expr *e) {
    return (Interval){e->lo, e->hi};
}

static Interval interval_add(Interval a, Interval b) {
    Interval sum;
    if (a.lo == INT64_MIN || b.lo == INT64_MIN || __builtin_add_overflow(a.lo, b.lo, &sum.lo))
        sum.lo = INT64_MIN;
    if (a.hi == INT64_MAX || b.hi == INT64_MAX || __builtin_add_overflow(a.hi, b.hi, &sum.hi))
        sum.hi = INT64_MAX;
    return sum;
}

static int64_t saturating_mul(int64_t a, int64_t b) {
    int64_t product;
    bool infinite = a == INT64_MIN || a == INT64_MAX || b == INT64_MIN || b == INT64_MAX;
    if (!__builtin_mul_overflow(a, b, &product) && (!infinite || product == 0))
        return product;
    return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}

static Interval interval_mul(Interval a, Interval b) {
    int64_t p = saturating_mul(a.lo, b.lo), q = saturating_mul(a.lo, b.hi);
    int64_t r = saturating_mul(a.hi, b.lo), s = saturating_mul(a.hi, b.hi);
    return (Interval){MIN(MIN(p, q), MIN(r, s)), MAX(MAX(p, q), MAX(r, s))};
}

static Interval interval_quotient(Interval a, Interval divisor) {
    int64_t least = MAX(divisor.lo, 1), most = MAX(divisor.hi, 1);
    return (Interval){a.lo == INT64_MIN ? a.lo : floor_quotient(a.lo, a.lo < 0 ? least : most),
                      a.hi == INT64_MAX ? a.hi : floor_quotient(a.hi, a.hi < 0 ? most : least)};
}

static Interval below(const Expr *extent) {
    return (Interval){0, extent->hi == INT64_MAX ? INT64_MAX : MAX(extent->hi, 1) - 1};
}

static Interval derive_interval(const Context *cx, const Expr *e) {
    Interval whole = {dtype_info(e->dtype)->min, dtype_info(e->dtype)->max};
    Interval a = e->count > 0 ? interval_of(e->args[0]) : unbounded;
    Interval b = e->count > 1 ? interval_of(e->args[1]) : unbounded;
    Interval result = {e->value.i, e->value.i};
    switch (e->op) {
    case OP_CONST: return result;
    case OP_SYMBOL:
        return (Interval){cx->symbols.items[e->detail].lo, cx->symbols.items[e->detail].hi};
    case OP_AXIS: return below(e->args[0]);
    case OP_MODULO:
    case OP_WITHIN: return below(e->args[1]);
    case OP_CHECKED: return a;
    case OP_QUOTIENT: return interval_quotient(a, b);
    case OP_SUM:
        for (int i = 0; i < e->count; i++)
            result = interval_add(result, interval_mul((Interval){e->coefs[i], e->coefs[i]},
                                                       interval_of(e->args[i])));
        return result;
    case OP_PRODUCT:
        for (int i = 1; i < e->count; i++)
            a = interval_mul(a, interval_of(e->args[i]));
        return a;
    case OP_MAX: return (Interval){MAX(a.lo, b.lo), MAX(a.hi, b.hi)};
    case OP_MIN: return (Interval){MIN(a.lo, b.lo), MIN(a.hi, b.hi)};
    case OP_SELECT: return (Interval){MIN(b.lo, e->args[2]->lo), MAX(b.hi, e->args[2]->hi)};
    case OP_RESULT: return e->dtype == DT_INDEX ? (Interval){0, INT64_MAX} : whole;
    case OP_CAST: return is_bounded(a) && a.lo >= whole.lo && a.hi <= whole.hi ? a : whole;
    default: return whole;
    }
}

static void derive(const Context *cx, Expr *e) {
    static const unsigned own[OP_COUNT] = {
        [OP_LOAD] = HAS_LOAD, [OP_REDUCE] = HAS_REDUCE, [OP_WITHIN] = HAS_WITHIN,
        [OP_SEED] = HAS_SEED, [OP_CHECKED] = HAS_CHECK, [OP_SYMBOL] = HAS_SYMBOL};
    e->has = own[e->op];
    e->depth = e->stage = 0;
    e->axes = e->all_axes = e->op == OP_AXIS ? AXIS_BIT(e->detail) : 0;
    for (int i = 0; i < e->count; i++) {
        e->has |= e->args[i]->has;
        e->axes |= e->args[i]->axes;
        e->all_axes |= e->args[i]->all_axes;
        e->depth = MAX(e->depth, e->args[i]->depth + 1);
        e->stage = MAX(e->stage, e->args[i]->stage + (e->op == OP_RESULT));
    }
    if (e->op == OP_REDUCE) {
        e->axes &= ~reduced_axes(e);
        e->all_axes |= reduced_axes(e);
    }
    bool countable = dtype_info(e->dtype)->class <= CLASS_INT;
    Interval range = countable ? derive_interval(cx, e) : unbounded;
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
