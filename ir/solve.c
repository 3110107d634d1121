// A symbol that an equation states outright is read off. The rest are searched for together, by
// cutting their intervals until each size either cannot have its value or has it. So no op needs an
// inverse, and one that loses something, as (n + 1)//2 does, rules nothing out too early.
#include "ir/solve.h"

#include "ir/index.h"
#include "ir/interval.h"

enum { NO_UNKNOWN = -1, MANY_UNKNOWNS = -2, MOST_BOXES = 20000 };

static const Interval naturals = {0, (int64_t)1 << 40};

typedef struct {
    Expr *size; // a private copy, whose intervals each box derives afresh
    Interval allowed;
} Demand;

typedef struct {
    Context *cx;
    Solution solution;
    VEC(Demand) demands;
    Interval *box;
    int64_t *corner; // the lowest of the box
    int boxes_left;
} Search;

static int unknown_in(Solution solution, const Expr *e) {
    if (e->op == OP_SYMBOL)
        return solution.known[e->detail] ? NO_UNKNOWN : e->detail;
    int found = NO_UNKNOWN;
    for (int i = 0; i < e->count; i++) {
        int other = unknown_in(solution, e->args[i]);
        found = other == NO_UNKNOWN || other == found ? found
                : found == NO_UNKNOWN                 ? other
                                                      : MANY_UNKNOWNS;
    }
    return found;
}

static Expr *private_copy(Context *cx, const Expr *e) {
    Expr *copy = arena_copy(cx, e, 1, sizeof *e);
    copy->args = NEW_ARRAY(cx, Expr *, e->count + 1);
    for (int i = 0; i < e->count; i++)
        copy->args[i] = private_copy(cx, e->args[i]);
    return copy;
}

// Derives the intervals of `e` on the box. Returns a symbol of it that has several values, or -1.
static int derive_on_box(const Search *search, Expr *e) {
    int open = -1;
    for (int i = 0; i < e->count; i++) {
        int other = derive_on_box(search, e->args[i]);
        open = MAX(open, other);
    }
    if (is_float(e->dtype))
        return open;
    Interval range = e->op == OP_SYMBOL ? search->box[e->detail] : derive_interval(search->cx, e);
    if (e->op == OP_SYMBOL && range.lo < range.hi)
        open = e->detail;
    if (open < 0)
        range.lo = range.hi = size_evaluate(e, search->corner).i;
    e->lo = range.lo;
    e->hi = range.hi;
    return open;
}

static void set_side(Search *search, int symbol, Interval side) {
    search->box[symbol] = side;
    search->corner[symbol] = side.lo;
}

// The least value of `symbol` in the box at which every demand can be met, or -1.
static int64_t least_in_box(Search *search, int symbol) {
    if (--search->boxes_left < 0)
        return -1;
    int cut = -1;
    EACH (demand, search->demands) {
        int open = derive_on_box(search, demand->size);
        if (demand->size->hi < demand->allowed.lo || demand->size->lo > demand->allowed.hi)
            return -1;
        cut = MAX(cut, open);
    }
    if (cut < 0)
        return search->corner[symbol];
    cut = search->box[symbol].lo < search->box[symbol].hi ? symbol : cut;
    // Most sizes are small, so the lower piece is too.
    Interval whole = search->box[cut];
    int64_t middle = MIN(whole.lo + (whole.hi - whole.lo) / 2, 4 * whole.lo + 15);
    set_side(search, cut, (Interval){whole.lo, middle});
    int64_t least = least_in_box(search, symbol);
    set_side(search, cut, (Interval){middle + 1, whole.hi});
    least = least < 0 ? least_in_box(search, symbol) : least;
    set_side(search, cut, whole);
    return least;
}

static int64_t least_within(Search *search, int symbol, Interval side) {
    Solution s = search->solution;
    for (int i = 0; i < s.count; i++)
        set_side(search, i, s.known[i] ? (Interval){s.values[i], s.values[i]} : naturals);
    set_side(search, symbol, side);
    search->boxes_left = MOST_BOXES;
    return least_in_box(search, symbol);
}

static bool settle(Search *search, int symbol, int64_t value) {
    search->solution.values[symbol] = value;
    return search->solution.known[symbol] = true;
}

static bool settle_last_unknown(Search *search) {
    EACH (demand, search->demands) {
        int symbol = unknown_in(search->solution, demand->size);
        if (symbol < 0)
            continue;
        int64_t liked = search->solution.values[symbol];
        int64_t value = liked > 0 ? least_within(search, symbol, (Interval){liked, liked}) : -1;
        value = value < 0 ? least_within(search, symbol, naturals) : value;
        Search nearest = *search;
        nearest.demands.items = &(Demand){demand->size, {demand->allowed.lo, INT64_MAX}};
        nearest.demands.count = 1;
        value = value < 0 ? least_within(&nearest, symbol, naturals) : value;
        return settle(search, symbol, MAX(value, 0));
    }
    return false;
}

static bool settle_determined(Search *search) {
    for (int symbol = 0; symbol < search->solution.count; symbol++) {
        int64_t value =
            search->solution.known[symbol] ? -1 : least_within(search, symbol, naturals);
        if (value >= 0 && value < naturals.hi &&
            least_within(search, symbol, (Interval){value + 1, naturals.hi}) < 0 &&
            search->boxes_left >= 0)
            return settle(search, symbol, value);
    }
    return false;
}

static bool has_unknowns(const Search *search) {
    return ANY(demand, search->demands, unknown_in(search->solution, demand->size) != NO_UNKNOWN);
}

void solve_equations(Context *cx, Equations equations, Solution solution) {
    Search search = {cx, solution};
    EACH (equation, equations)
        if (equation->size->op == OP_SYMBOL && !solution.known[equation->size->detail])
            settle(&search, equation->size->detail, equation->value);
    EACH (equation, equations)
        if (unknown_in(solution, equation->size) != NO_UNKNOWN)
            PUSH(cx, search.demands,
                 (Demand){private_copy(cx, equation->size), {equation->value, equation->value}});
    if (!search.demands.count)
        return;
    search.box = NEW_ARRAY(cx, Interval, solution.count);
    search.corner = NEW_ARRAY(cx, int64_t, solution.count);
    while (has_unknowns(&search) && (settle_last_unknown(&search) || settle_determined(&search)))
        continue;
}
