// Proves that a set of variants serves every size in some ranges, without visiting each. A box of
// sizes gets the variant of its roundest point, and is halved, or dealt into residue classes, until
// the simplifier sees that variant's guards hold on the whole of each piece, or that wherever they
// fail those of another variant hold.
#include "ir/index.h"
#include "ir/scalar.h"
#include "ir/walk.h"
#include "runtime/bundle/bundle.h"

enum { MOST_BOXES = 200000, LARGEST_FACTOR = 1024 };

// One side of a box: `count` values, `step` apart.
typedef struct {
    int64_t first, step, count;
} Side;

typedef struct {
    int symbol;    // -1 if the box needs no cut
    int64_t lower; // how many values go to the lower piece; or zero, and then
    int64_t hands; // the number of pieces that they are dealt into
} Cut;

typedef struct {
    Context *cx;
    Side *box;
    int64_t *point;
    int count, boxes;
    Server *serve;
    void *data;
    VEC(const Executable *) served; // each that `serve` has returned
    Map is_served;
} Cover;

static int64_t last_of(Side side) {
    return side.first + (side.count - 1) * side.step;
}

static Side hand_of(Side side, int64_t hand, int64_t hands) {
    return (Side){side.first + hand * side.step, side.step * hands,
                  ceil_quotient(side.count - hand, hands)};
}

static int roundness(int64_t value) {
    return value ? __builtin_ctzll((uint64_t)value) : 64;
}

// A variant made for a round size may assume more, so it is faster wherever it applies.
static int64_t roundest(Side side) {
    while (side.count > 1)
        side = hand_of(side, roundness(side.first + side.step) > roundness(side.first), 2);
    return side.first;
}

// In the rewriter's context, a symbol counts the steps of its side.
static Expr *on_the_box(Rewriter *rewriter, Expr *e) {
    Context *cx = rewriter->cx;
    if (is_const(e))
        return expr_const(cx, e->dtype, e->value);
    if (e->op != OP_SYMBOL)
        return NULL;
    Side side = ((const Side *)rewriter->data)[e->detail];
    if (side.count == 1)
        return index_const(cx, side.first);
    return index_offset(cx, index_scale(cx, index_symbol(cx, e->detail), side.step),
                        side.first - floor_quotient(side.first, side.step) * side.step);
}

static int64_t least_factor(int64_t number) {
    for (int64_t factor = 2; factor <= LARGEST_FACTOR; factor++)
        if (number % factor == 0)
            return factor;
    return 0;
}

// The symbol of `e` with the most values, or with `is_dealt`, with the smallest step.
static int symbol_to_cut(Context *cx, const Side *box, Expr *e, bool is_dealt) {
    int best = -1;
    EACH (node, expr_nodes(cx, e, 0)) {
        int symbol = (*node)->op == OP_SYMBOL ? (*node)->detail : -1;
        if (symbol >= 0 && (best < 0 || (is_dealt ? box[symbol].step < box[best].step
                                                  : box[symbol].count > box[best].count)))
            best = symbol;
    }
    return best;
}

static Cut cut_to_decide(Context *cx, const Side *box, Expr *doubt) {
    EACH (node, expr_nodes(cx, doubt, 0)) {
        bool divides =
            ((*node)->op == OP_MODULO || (*node)->op == OP_QUOTIENT) && is_const((*node)->args[1]);
        int64_t hands = divides ? least_factor((*node)->args[1]->value.i) : 0;
        int symbol = hands ? symbol_to_cut(cx, box, (*node)->args[0], true) : -1;
        if (symbol >= 0)
            return (Cut){symbol, .hands = MIN(hands, box[symbol].count)};
    }
    int symbol = symbol_to_cut(cx, box, doubt, false);
    return (Cut){symbol, symbol < 0 ? 0 : box[symbol].count / 2};
}

// Each case is a list of conditions that must all hold.
typedef VEC(ExprList) Cases;

// What is left of the cases once `truth` is known to hold and `falsehood` not to.
static Cases cases_given(Context *cx, Cases cases, const Expr *truth, const Expr *falsehood) {
    Cases left = {0};
    EACH (conditions, cases) {
        ExprList open = {0};
        bool is_possible = true;
        EACH (condition, *conditions) {
            is_possible &= *condition != falsehood;
            if (*condition != truth)
                PUSH(cx, open, *condition);
        }
        if (is_possible)
            PUSH(cx, left, open);
    }
    return left;
}

// Whether one case must hold, whatever the conditions mean. The compiler's decisions form a tree,
// so following the first open one tries each branch of it once.
static bool is_exhaustive(Context *cx, Cases cases) {
    if (ANY(conditions, cases, !conditions->count))
        return true;
    if (!cases.count)
        return false;
    Expr *first = cases.items[0].items[0], *opposite = expr_unary(cx, OP_NOT, first);
    return is_exhaustive(cx, cases_given(cx, cases, opposite, first)) &&
           is_exhaustive(cx, cases_given(cx, cases, first, opposite));
}

static bool spans_box(const Cover *cover, const Executable *assumed) {
    for (int i = 0; i < cover->count; i++)
        if (cover->box[i].first < assumed->ranges.items[i].lo ||
            last_of(cover->box[i]) > assumed->ranges.items[i].hi)
            return false;
    return true;
}

// A guard such as a == b * c has a boundary too long to trace, but a variant on each side of it.
static bool variants_share_box(const Cover *cover, Rewriter *rewriter) {
    Context *cx = rewriter->cx;
    Cases cases = {0};
    EACH (assumed, cover->served) {
        if (!spans_box(cover, *assumed))
            continue;
        ExprList conditions = {0};
        EACH (guard, (*assumed)->guards)
            PUSH(cx, conditions, rewrite(rewriter, *guard));
        PUSH(cx, cases, conditions);
    }
    return is_exhaustive(cx, cases_given(cx, cases, expr_bool(cx, true), expr_bool(cx, false)));
}

static Cut cut_for_guards(const Cover *cover, const Executable *assumed) {
    SCRATCH(cx, cover->cx);
    Cut cut = {-1};
    Side *box = cover->box;
    for (const Side *side = box; side < box + cover->count; side++)
        PUSH(cx, cx->symbols,
             (Symbol){"steps", floor_quotient(side->first, side->step),
                      floor_quotient(last_of(*side), side->step)});
    Rewriter rewriter = {cx, .before = on_the_box, .data = box};
    EACH (guard, assumed->guards)
        if (cut.symbol < 0)
            cut = cut_to_decide(cx, box, rewrite(&rewriter, *guard));
    if (cut.symbol >= 0 && variants_share_box(cover, &rewriter))
        cut.symbol = -1;
    return cut;
}

// `assumed` serves one point of the box, so a guard that is the same all over it holds.
static Cut find_cut(const Cover *cover, const Executable *assumed) {
    for (int i = 0; i < cover->count; i++) {
        Side side = cover->box[i];
        const Symbol *range = &assumed->ranges.items[i];
        if (side.first < range->lo)
            return (Cut){i, ceil_quotient(range->lo - side.first, side.step)};
        if (last_of(side) > range->hi)
            return (Cut){i, (range->hi - side.first) / side.step + 1};
    }
    return cut_for_guards(cover, assumed);
}

static void cover_box(Cover *cover) {
    if (++cover->boxes > MOST_BOXES)
        fail(cover->cx, FAIL_UNSUPPORTED,
             "the graph's sizes depend on each other in too many ways to cover these ranges; "
             "narrow them");
    for (int i = 0; i < cover->count; i++)
        cover->point[i] = roundest(cover->box[i]);
    const Executable *assumed = cover->serve(cover->cx, cover->data, cover->point);
    if (map_add(cover->cx, &cover->is_served, assumed))
        PUSH(cover->cx, cover->served, assumed);
    Cut cut = find_cut(cover, assumed);
    if (cut.symbol < 0)
        return;
    Side *side = &cover->box[cut.symbol], whole = *side;
    for (int64_t piece = 0; piece < (cut.lower ? 2 : cut.hands); piece++) {
        *side = !cut.lower ? hand_of(whole, piece, cut.hands)
                           : (Side){whole.first + piece * cut.lower * whole.step, whole.step,
                                    piece ? whole.count - cut.lower : cut.lower};
        cover_box(cover);
    }
    *side = whole;
}

void cover_ranges(Context *cx, const Symbol *ranges, int count, Server *serve, void *data) {
    Cover cover = {cx,  NEW_ARRAY(cx, Side, count), NEW_ARRAY(cx, int64_t, count), count, 0, serve,
                   data};
    for (int i = 0; i < count; i++)
        cover.box[i] = (Side){ranges[i].lo, 1, ranges[i].hi - ranges[i].lo + 1};
    cover_box(&cover);
}
