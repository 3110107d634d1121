// Which values of an integer input keep the graph's indices in range. Intervals flow forward from
// the inputs to each check, and a search widens an input's for as long as no more checks can fail.
// So no op needs an inverse, and a division and a remainder of one input are seen together.
#include "ir/index.h"
#include "ir/walk.h"
#include "passes/passes.h"

// A node, on a private copy whose interval each probe derives afresh; or a store of one.
typedef struct {
    Expr *node;
    const Store *store;
} Definition;

typedef struct {
    Context *cx;
    const Plan *plan;
    VEC(Definition) definitions;
    Map copies;
    bool *matters;    // for each buffer: some index is computed from it
    Interval *held;   // by each buffer
    Interval *ranges; // of the inputs, so far
} Search;

static const Interval empty = {0, -1};

static bool is_countable(DType dtype) {
    return dtype_info(dtype)->class <= CLASS_INT;
}

static Interval whole(DType dtype) {
    return (Interval){dtype_info(dtype)->min, dtype_info(dtype)->max};
}

// Adds the definitions for `e`, after those of its operands.
static Expr *copy_of(Search *search, Expr *e) {
    Context *cx = search->cx;
    Expr *copy = map_get(&search->copies, e);
    if (copy || !is_countable(e->dtype))
        return copy ? copy : e;
    map_put(cx, &search->copies, e, copy = arena_copy(cx, e, 1, sizeof *e));
    copy->args = arena_copy(cx, e->args, (size_t)e->count, sizeof(Expr *));
    for (int i = 0; e->op != OP_LOAD && i < e->count; i++)
        copy->args[i] = copy_of(search, e->args[i]);
    if (e->op == OP_LOAD)
        search->matters[e->buffer->id] = true;
    PUSH(cx, search->definitions, (Definition){copy, NULL});
    return copy;
}

// Goes backward to learn which buffers matter, and leaves the definitions in forward order.
static void collect_steps(Search *search) {
    Context *cx = search->cx;
    __typeof__(search->definitions) reversed = {0};
    for (int i = search->plan->kernels.count - 1; i >= 0; i--) {
        const Kernel *kernel = search->plan->kernels.items[i];
        search->definitions.count = 0;
        search->copies = (Map){0};
        EACH (node, kernel_nodes(cx, kernel, HAS_CHECK))
            if ((*node)->op == OP_CHECKED)
                copy_of(search, *node);
        EACH (store, kernel->stores) {
            Expr *value = search->matters[store->buffer->id] ? copy_of(search, store->value) : NULL;
            if (value)
                PUSH(cx, search->definitions, (Definition){value, store});
        }
        while (search->definitions.count)
            PUSH(cx, reversed, search->definitions.items[--search->definitions.count]);
    }
    while (reversed.count)
        PUSH(cx, search->definitions, reversed.items[--reversed.count]);
}

static Interval remainder_of(Interval a, int64_t divisor) {
    Interval turns = interval_quotient(a, (Interval){divisor, divisor});
    return turns.lo == turns.hi
               ? interval_add(a, interval_mul(turns, (Interval){-divisor, -divisor}))
               : (Interval){0, divisor - 1};
}

static Interval truth(bool always, bool never) {
    return (Interval){always, !never};
}

// A negative constant among indices, as where labels are padded with -100, stands for "none": the
// graph must leave it out whatever the inputs are.
static bool is_sentinel(Interval a) {
    return a.lo == a.hi && a.lo < 0;
}

static Interval selected(Interval condition, Interval then, Interval otherwise, Interval either) {
    if (condition.lo == condition.hi)
        return condition.lo ? then : otherwise;
    return is_sentinel(then) ? otherwise : is_sentinel(otherwise) ? then : either;
}

// Finer than derive_interval, which need only bound the width of an index.
static Interval interval_at(const Search *search, const Expr *e) {
    Interval a = e->count > 0 ? (Interval){e->args[0]->lo, e->args[0]->hi} : empty;
    Interval b = e->count > 1 ? (Interval){e->args[1]->lo, e->args[1]->hi} : empty;
    Interval minus = {-1, -1}, plain = derive_interval(search->cx, e);
    bool apart = a.hi < b.lo || b.hi < a.lo, same = a.lo == b.hi && a.hi == b.lo;
    switch (e->op) {
    case OP_SYMBOL:
        return (Interval){search->cx->examples[e->detail], search->cx->examples[e->detail]};
    case OP_LOAD: return search->held[e->buffer->id];
    case OP_CAST: return e->dtype == DT_BOOL ? truth(a.lo > 0, !a.lo && !a.hi) : plain;
    case OP_WITHIN:
    case OP_CHECKED: return a;
    case OP_ADD: return interval_add(a, b);
    case OP_SUB: return interval_add(a, interval_mul(b, minus));
    case OP_NEG: return interval_mul(a, minus);
    case OP_MUL: return interval_mul(a, b);
    case OP_ABS: return a.lo >= 0 ? a : plain;
    case OP_DIV: return a.lo >= 0 && b.lo > 0 ? interval_quotient(a, b) : plain;
    case OP_FLOOR_DIV: return b.lo > 0 ? interval_quotient(a, b) : plain;
    case OP_FMOD: return a.lo >= 0 && b.lo > 0 && b.lo == b.hi ? remainder_of(a, b.lo) : plain;
    case OP_MODULO:
    case OP_REMAINDER: return b.lo > 0 && b.lo == b.hi ? remainder_of(a, b.lo) : plain;
    case OP_LT: return truth(a.hi < b.lo, a.lo >= b.hi);
    case OP_LE: return truth(a.hi <= b.lo, a.lo > b.hi);
    case OP_EQ: return truth(same, apart);
    case OP_NE: return truth(apart, same);
    case OP_NOT: return e->dtype == DT_BOOL ? truth(a.hi == 0 && a.lo == 0, a.lo > 0) : plain;
    case OP_AND: return e->dtype == DT_BOOL ? truth(a.lo && b.lo, !a.hi || !b.hi) : plain;
    case OP_OR: return e->dtype == DT_BOOL ? truth(a.lo || b.lo, !a.hi && !b.hi) : plain;
    case OP_SELECT: return selected(a, b, (Interval){e->args[2]->lo, e->args[2]->hi}, plain);
    default: return plain;
    }
}

// How many checks the intervals cannot clear.
static int probe(const Search *search) {
    EACH (buffer, search->plan->buffers)
        search->held[(*buffer)->id] = search->ranges[(*buffer)->id];
    int doubts = 0;
    EACH (definition, search->definitions) {
        Expr *e = definition->node;
        if (definition->store) {
            Interval *held = &search->held[definition->store->buffer->id];
            *held = definition->store->mode != STORE_SET ? whole(e->dtype)
                    : held->lo > held->hi                ? (Interval){e->lo, e->hi}
                                          : (Interval){MIN(held->lo, e->lo), MAX(held->hi, e->hi)};
            continue;
        }
        Interval found = interval_at(search, e), all = whole(e->dtype);
        // What overflows wraps, and what a routine wrote is unknown.
        found = found.lo < all.lo || found.hi > all.hi || found.lo > found.hi ? all : found;
        e->lo = found.lo;
        e->hi = found.hi;
        doubts += e->op == OP_CHECKED && (e->lo < e->args[1]->hi || e->hi >= e->args[2]->lo);
    }
    return doubts;
}

// Moves the range to the one value that leaves fewest doubts: zero, unless something is taken from
// it, as the padding is from a pooling offset.
static int find_start(const Search *search, Interval *range, DType dtype, int doubts) {
    enum { EACH_UP_TO = 128 };
    Interval best = *range;
    int64_t most = MIN(dtype_info(dtype)->max, INT32_MAX);
    for (int64_t at = 1; doubts && at <= most; at += at < EACH_UP_TO ? 1 : at / 2) {
        *range = (Interval){at, at};
        int now = probe(search);
        best = now < doubts ? *range : best;
        doubts = MIN(doubts, now);
    }
    *range = best;
    return doubts;
}

static void widen(const Search *search, const Buffer *input, int64_t by, int doubts) {
    Interval *range = &search->ranges[input->id];
    if (range->hi > dtype_info(input->dtype)->max - by)
        return;
    range->hi += by;
    if (probe(search) > doubts)
        range->hi -= by;
}

Interval *infer_input_ranges(Context *cx, const Plan *plan) {
    enum { MOST_DOUBLINGS = 40 };
    int count = plan->buffers.count + 1;
    Search search = {.cx = cx,
                     .plan = plan,
                     .matters = NEW_ARRAY(cx, bool, count),
                     .held = NEW_ARRAY(cx, Interval, count),
                     .ranges = NEW_ARRAY(cx, Interval, count)};
    collect_steps(&search);
    BufferList inputs = {0};
    EACH (it, plan->buffers) {
        bool is_sought =
            (*it)->kind == BUFFER_INPUT && (*it)->dtype != DT_BOOL && search.matters[(*it)->id];
        search.ranges[(*it)->id] = is_sought ? (Interval){0, 0} : empty;
        if (is_sought)
            PUSH(cx, inputs, *it);
    }
    int doubts = probe(&search);
    EACH (input, inputs)
        doubts = find_start(&search, &search.ranges[(*input)->id], (*input)->dtype, doubts);
    // Inputs take turns, so that those which add up to one index share its room.
    for (int turn = -MOST_DOUBLINGS; turn <= MOST_DOUBLINGS; turn++)
        EACH (input, inputs)
            widen(&search, *input, (int64_t)1 << (MOST_DOUBLINGS - MAX(turn, -turn)), doubts);
    EACH (input, inputs) {
        Interval *range = &search.ranges[(*input)->id];
        if (range->lo == 0 &&
            range->hi >= MIN((int64_t)1 << MOST_DOUBLINGS, dtype_info((*input)->dtype)->max))
            *range = empty;
    }
    return search.ranges;
}
