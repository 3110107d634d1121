// Knows attention's masks by their values, however the graph spells them. A bias becomes one
// expression of its indices, which is then simplified once for the keys after each query and once
// for the rest.
#include "ir/routine.h"
#include "ir/scalar.h"
#include "ir/scan_sort.h"
#include "passes/simplify/expand.h"
#include "passes/simplify/simplify.h"

#include <math.h>

enum { BATCH, HEAD, QUERY, KEY };

// A running sum of equal integers is a product. Masks number their packed sequences with one.
static Kernel *folded_scan(Expander *x, const ScanSort *scan) {
    Context *cx = x->rewriter.cx;
    DType dtype = scan->values.buffer->dtype;
    int along = scan->values.rank - 1;
    Expr *term = scan->op == ROW_SUM && is_integer(dtype) ? expand_view(x, scan->operand) : NULL;
    if (!term || term->has & (HAS_LOAD | HAS_SEED | HAS_CHECK) || term->axes & AXIS_BIT(along))
        return NULL;
    Expr *count = index_offset(cx, index_axis(cx, along, row_length(scan->values)), 1);
    term = expr_cast(cx, dtype, term);
    return kernel_defining(
        cx, scan->values,
        is_int(term, 0) ? term : expr_binary(cx, OP_MUL, term, expr_cast(cx, dtype, count)),
        scan->node);
}

// An upper bound of a float; NaN where none is known.
static double greatest(const Expr *e, int depth) {
    if (is_const(e) || !is_float(e->dtype) || !depth)
        return is_const(e) && is_float(e->dtype) ? e->value.f : NAN;
    if (e->op != OP_CAST && e->op != OP_ADD && e->op != OP_SELECT)
        return NAN;
    double last = greatest(e->args[e->count - 1], depth - 1);
    double other = e->op == OP_CAST ? 0 : greatest(e->args[e->count - 2], depth - 1);
    double most = e->op != OP_SELECT || isnan(last + other) ? last + other : MAX(last, other);
    return scalar_convert((Scalar){.f = most}, DT_F64, e->dtype).f;
}

// A bias over the axes QUERY and KEY.
typedef struct {
    Context *cx;
    Expr *value, *query, *key, *queries, *keys;
} Mask;

// A finite bias hides a key only from a query that sees some other.
static bool is_hidden(const Mask *m, const Expr *bias, Expr *ahead) {
    enum { DEPTH = 6 };
    Context *cx = m->cx;
    double most = greatest(bias, DEPTH);
    if (most == -INFINITY || !(most <= HIDING_BIAS))
        return most == -INFINITY;
    return is_real(substitute_axis(cx, m->value, KEY, index_const(cx, 0)), 0) ||
           (is_real(substitute_axis(cx, m->value, KEY, index_add(cx, m->query, ahead)), 0) &&
            is_int(index_less(cx, m->keys, index_add(cx, m->queries, ahead)), 0));
}

// The bias where the query lies `by` after the key. `by` may use the axis QUERY afresh.
static Expr *at_distance(const Mask *m, Expr *by) {
    return substitute_axis(m->cx, m->value, QUERY, index_add(m->cx, m->key, by));
}

static bool hides_future(const Mask *m, Expr *ahead) {
    Context *cx = m->cx;
    Expr *first_hidden = index_add(cx, m->query, index_offset(cx, ahead, 1));
    return provably_nonnegative(cx, ahead) &&
           is_hidden(m, substitute_axis(cx, m->value, KEY, index_add(cx, first_hidden, m->key)),
                     ahead);
}

// How many keys a query sees, up to its own, if it sees none before those; else 0.
static int64_t window_of(const Mask *m) {
    enum { WIDEST = 1 << 22 }; // cuDNN compares in float32
    Context *cx = m->cx;
    int64_t window = 0;
    for (int64_t step = WIDEST; step; step /= 2)
        if (is_real(at_distance(m, index_axis(cx, QUERY, index_const(cx, window + step))), 0))
            window += step;
    return window < WIDEST && is_int(index_less(cx, m->keys, m->queries), 0) &&
                   is_hidden(m, at_distance(m, index_offset(cx, m->query, window)),
                             index_const(cx, 0))
               ? window
               : 0;
}

static void fold_bias(Expander *x, Routine *attention) {
    Context *cx = x->rewriter.cx;
    View *bias = &attention->operands[ATTENTION_BIAS];
    Expr **settings = attention->attributes, *queries = bias->size[QUERY], *keys = bias->size[KEY];
    Mask m = {cx,
              expand_view(x, *bias),
              index_axis(cx, QUERY, queries),
              index_axis(cx, KEY, keys),
              queries,
              keys};
    // The first query lines up with the first key, or the last with the last, as after a cache.
    // For a few queries, the generated kernel finds what the bias hides by itself.
    Expr *aheads[] = {index_const(cx, 0), index_sub(cx, keys, queries)};
    bool has_many = queries->hi > FEW_QUERIES;
    for (int i = 0; i <= has_many && !is_int(queries, 1) && is_int(settings[ATTENTION_CAUSAL], 0);
         i++)
        if (hides_future(&m, aheads[i])) {
            settings[ATTENTION_CAUSAL] = expr_bool(cx, true);
            settings[ATTENTION_AHEAD] = aheads[i];
        }
    bool is_causal = is_int(settings[ATTENTION_CAUSAL], 1);
    Expr *ahead = settings[ATTENTION_AHEAD];
    Expr *distance = index_axis(cx, QUERY, index_add(cx, queries, ahead));
    bool is_zero =
        is_real(is_causal ? at_distance(&m, index_sub(cx, distance, ahead)) : m.value, 0);
    int64_t window = !is_zero && is_causal && has_many && is_int(ahead, 0) ? window_of(&m) : 0;
    settings[ATTENTION_WINDOW] = index_const(cx, window);
    if (is_zero || window)
        *bias = (View){0};
}

// A bias with a gradient is no mask.
static bool has_mask(const Kernel *kernel) {
    const Routine *backward = call_of(kernel, ROUTINE_BACKWARD);
    return bias_of_call(kernel) && !(backward && backward->operands[BACKWARD_TO_BIAS].buffer);
}

void fold_masks(Context *cx, Plan *plan) {
    Expander *x = NULL;
    EACH (kernel, plan->kernels) {
        if (!(*kernel)->scan_sort && !has_mask(*kernel))
            continue;
        x = x ? x : expander_new(cx, plan);
        Kernel *product = (*kernel)->scan_sort ? folded_scan(x, (*kernel)->scan_sort) : NULL;
        if (product)
            *kernel = x->uses.steps.items[kernel - plan->kernels.items] = product;
        else if ((*kernel)->routine)
            fold_bias(x, (*kernel)->routine);
    }
    if (x)
        remove_dead_stores(cx, plan);
}
