// Additions at indices that follow from positions alone, as in the backward pass of `unfold`, fall
// into windows. Each element asks the few windows that cover it, and no atomics are needed.
#include "ir/walk.h"
#include "passes/lower/ops/window.h"
#include "passes/lower/ops/writes.h"

// An axis of the writes, or its quotient or remainder by a constant.
typedef struct {
    int slot;       // MAX_AXES for none
    int64_t weight; // in the axis
    Expr *range;
} Digit;

// Along one dimension, a write goes to `stride * window + dilation * tap - padding`.
typedef struct {
    Side side;
    Digit window, tap;
} Overlap;

typedef struct {
    Rewriter rewriter;
    const Lowering *lowering;
    int definitions_left;
} Resolver;

static Expr *resolve_load(Rewriter *rewriter, Expr *e) {
    Resolver *resolver = (Resolver *)rewriter;
    const Kernel *kernel =
        e->op == OP_LOAD && is_integer(e->dtype) && resolver->definitions_left-- > 0
            ? recent_definition(resolver->lowering, e->buffer)
            : NULL;
    return kernel && !(kernel->stores.items->value->has & HAS_REDUCE)
               ? rewrite(rewriter, read_definition(rewriter->cx, kernel, e->args[0]))
               : e;
}

static bool read_digit(Context *cx, Expr *term, Digit *digit) {
    bool divides = term->op == OP_QUOTIENT || term->op == OP_MODULO;
    const Expr *axis = divides ? term->args[0] : term;
    if (axis->op != OP_AXIS || (divides && !is_const(term->args[1])))
        return false;
    *digit = (Digit){axis->detail, term->op == OP_QUOTIENT ? term->args[1]->lo : 1,
                     !divides                ? axis->args[0]
                     : term->op == OP_MODULO ? term->args[1]
                                             : index_exact_div(cx, axis->args[0], term->args[1])};
    return digit->range;
}

static bool read_overlap(Context *cx, Expr *at, Overlap *overlap) {
    Expr *one = index_const(cx, 1);
    Digit digits[2] = {{MAX_AXES, 0, one}, {MAX_AXES, 0, one}};
    int64_t steps[2] = {1, 1};
    bool is_sum = at->op == OP_SUM || is_const(at);
    for (int i = 0; i < (is_sum ? at->count : 1); i++)
        if (i == 2 || !read_digit(cx, is_sum ? at->args[i] : at, &digits[i]) ||
            (steps[i] = is_sum ? at->coefs[i] : 1) < 0)
            return false;
    overlap->side.size = NULL;
    for (int tap = 0; tap < 2; tap++) {
        Side side = {.size = digits[tap].range,
                     .stride = index_const(cx, steps[!tap]),
                     .padding = index_const(cx, is_sum ? -at->value.i : 0),
                     .dilation = index_const(cx, steps[tap])};
        if (is_const(side.size) && (!overlap->side.size || cover_count(cx, &side)->lo <=
                                                               cover_count(cx, &overlap->side)->lo))
            *overlap = (Overlap){side, digits[!tap], digits[tap]};
    }
    return overlap->side.size;
}

// Whether each write has digits of its own: they spell every axis, and none is used twice.
static bool spells_axes(Context *cx, const Kernel *kernel, const Overlap *overlaps, int count) {
    EACH_AXIS (slot, kernel_axes(kernel)) {
        const Digit *found[2 * MAX_RANK];
        int used = 0;
        for (const Overlap *it = overlaps; it < overlaps + count; it++) {
            if (it->window.slot == slot)
                found[used++] = &it->window;
            if (it->tap.slot == slot)
                found[used++] = &it->tap;
        }
        int low = used == 2 && found[1]->weight == 1;
        if (used == 1 ? found[0]->range != kernel->extent[slot]
                      : used != 2 || found[low]->weight != 1 ||
                            !is_int(found[low]->range, found[!low]->weight))
            return false;
    }
    return true;
}

// Adds `at` to the digit's axis. Returns whether it is in range.
static Expr *set_digit(Context *cx, const Digit *digit, Expr *at, Expr **axes) {
    if (digit->slot < MAX_AXES)
        axes[digit->slot] =
            index_add(cx, axes[digit->slot],
                      index_scale(cx, index_within(cx, at, digit->range), digit->weight));
    return index_in_range(cx, at, digit->range);
}

// `sum`, and with it the write from the window that is `back` before the last over each point.
static Expr *add_cover(const Writes *writes, const Overlap *overlaps, const Loop *loop,
                       Expr *const *back, Expr *sum) {
    Context *cx = loop->lowering->cx;
    Expr *axes[MAX_AXES], *hit = expr_bool(cx, true);
    for (int slot = 0; slot < MAX_AXES; slot++)
        axes[slot] = index_const(cx, 0);
    for (int d = 0; d < loop->rank; d++) {
        Cover cover = cover_of(cx, &overlaps[d].side, loop->at[d], back[d]);
        hit = expr_binary(cx, OP_AND, hit, cover.holds);
        hit = expr_binary(cx, OP_AND, hit, set_digit(cx, &overlaps[d].window, cover.window, axes));
        set_digit(cx, &overlaps[d].tap, cover.tap, axes);
    }
    Substitution substitution = substitution_new(cx);
    EACH_AXIS (slot, kernel_axes(writes->loop.kernel))
        substitution_set(&substitution, slot, axes[slot]);
    Expr *term = expr_cast(cx, sum->dtype, substitute(&substitution, writes->value));
    return expr_select(cx, expr_binary(cx, OP_AND, hit, substitute(&substitution, writes->mask)),
                       expr_binary(cx, OP_ADD, sum, term), sum);
}

Tensor *add_overlaps(const Writes *writes, const Tensor *self, const int *order) {
    enum { MOST_DEFINITIONS = 32, MOST_TRIES_FOR_A_WRITE = 8 };
    Lowering *lowering = writes->loop.lowering;
    Context *cx = lowering->cx;
    const Kernel *kernel = writes->loop.kernel;
    Resolver resolver = {{.cx = cx, .after = resolve_load}, lowering, MOST_DEFINITIONS};
    Overlap overlaps[MAX_RANK];
    Expr *counts[MAX_RANK], *back[MAX_RANK];
    double covers = 1;
    for (int d = 0; d < self->rank; d++) {
        if (!read_overlap(cx, rewrite(&resolver.rewriter, writes->at[d]), &overlaps[d]))
            return NULL;
        counts[d] = cover_count(cx, &overlaps[d].side);
        covers *= (double)counts[d]->lo;
    }
    // A few writes into a large tensor may be made in place.
    bool is_sparse =
        covers * planned(cx, tensor_elements(cx, self)) >
        MOST_TRIES_FOR_A_WRITE * planned(cx, kernel_extent(cx, kernel, kernel_axes(kernel)));
    if (covers < 1 || covers > MOST_UNROLLED || (is_sparse && !lowering->plan->is_deterministic) ||
        !spells_axes(cx, kernel, overlaps, self->rank))
        return NULL;
    Loop loop = loop_over(lowering, self->rank, self->size);
    Expr *sum = expr_cast(cx, compute_type(self->dtype), loop_read(&loop, self));
    for (int i = (int)covers - 1; i >= 0; i--) {
        unflatten_index(cx, self->rank, counts, index_const(cx, i), back);
        sum = add_cover(writes, overlaps, &loop, back, sum);
    }
    return loop_store(&loop, expr_cast(cx, self->dtype, sum), order);
}
