// Where PyTorch has no kernel for 16-bit attention, it spells the op out in float32: two products
// around a softmax that gives zeros for a row of -inf. This finds that by its values, from the
// second product backwards, and lowers it again as the op that it was.
#include "passes/lower/library.h"
#include "passes/passes.h"
#include "passes/simplify/expand.h"

#include <math.h>

enum { SLICE, ROW, COLUMN };
enum { QUERY, KEY, VALUE, BIAS, OPERANDS };

typedef struct {
    Expr *values[OPERANDS]; // in 16 bits, over the axes of `like`; the bias may be NULL
    View like[OPERANDS];    // a slice is one head of one batch, and the keys are transposed
    double scale;
} Spelling;

// The term over `key`, if `load` reads such a reduction; else NULL.
static Expr *term_of(Expander *x, const Expr *load, ReduceKind kind, Expr *key) {
    const Kernel *kernel = load->op == OP_LOAD ? sole_writer(&x->uses, load->buffer) : NULL;
    const Expr *value = kernel && kernel->layout ? kernel->stores.items->value : NULL;
    if (!value || value->op != OP_RESULT || value->args[0]->detail != (int)kind)
        return NULL;
    AxisSet axes = reduced_axes(value->args[0]);
    if (axes & (axes - 1) || kernel->extent[first_axis(axes)] != key->args[0])
        return NULL;
    value = read_reduction(x->rewriter.cx, kernel, load->args[0], key);
    return expand(x, value->args[0]->args[0]);
}

// The scores, if these are their safe softmax; else NULL.
static Expr *scores_under(Expander *x, const Expr *weights, Expr *key) {
    Context *cx = x->rewriter.cx;
    if (weights->op != OP_SELECT || key->op != OP_AXIS)
        return NULL;
    // `all` of the hidden, or `any` of the seen.
    bool asks_all = is_real(weights->args[1], 0);
    Expr *test = term_of(x, weights->args[0], asks_all ? REDUCE_MIN : REDUCE_MAX, key);
    const Expr *quotient = weights->args[1 + asks_all];
    if (!test || !is_real(weights->args[2 - asks_all], 0) || quotient->op != OP_DIV)
        return NULL;
    const Expr *power = quotient->args[0];
    if (power->op != OP_EXP || power->args[0]->op != OP_SUB)
        return NULL;
    Expr *scores = power->args[0]->args[0];
    Expr *is_hidden = expr_binary(cx, OP_EQ, scores, expr_real(cx, DT_F32, -INFINITY));
    return test == (asks_all ? is_hidden : expr_unary(cx, OP_NOT, is_hidden)) &&
                   term_of(x, quotient->args[1], REDUCE_SUM, key) == power &&
                   term_of(x, power->args[0]->args[1], REDUCE_MAX, key) == scores
               ? scores
               : NULL;
}

static const Routine *plain_product(const Kernel *kernel) {
    const Routine *product = kernel ? call_of(kernel, ROUTINE_PRODUCT) : NULL;
    return product && !product->operands[PRODUCT_BIAS].buffer &&
                   product->operands[PRODUCT_A].buffer->dtype == DT_F32
               ? product
               : NULL;
}

// Takes a factor that is a 16-bit tensor, widened and perhaps scaled.
static bool take_factor(Expander *x, Spelling *s, int operand, View factor) {
    Expr *value = expand_view(x, s->like[operand] = factor);
    if (operand != VALUE && value->op == OP_MUL && is_const(value->args[1])) {
        s->scale *= value->args[1]->value.f;
        value = value->args[0];
    }
    Expr *narrow = s->values[operand] = value->op == OP_CAST ? value->args[0] : value;
    return narrow->op == OP_LOAD && is_narrow(narrow->dtype) &&
           narrow->dtype == s->values[VALUE]->dtype;
}

// A bias in float32 may still hold only 16-bit values, such as 0 and -inf.
static bool take_bias(Context *cx, Spelling *s, Expr *bias) {
    Expr *narrow = s->values[BIAS] = expr_cast(cx, s->values[VALUE]->dtype, bias);
    return narrow->op == OP_SELECT || expr_cast(cx, DT_F32, narrow) == bias;
}

static bool read_spelling(Expander *x, const Routine *second, Spelling *s) {
    Context *cx = x->rewriter.cx;
    View weights = s->like[BIAS] = second->operands[PRODUCT_A];
    if (!take_factor(x, s, VALUE, second->operands[PRODUCT_B]))
        return false;
    Expr *scores =
        scores_under(x, expand_view(x, weights), index_axis(cx, COLUMN, weights.size[COLUMN]));
    if (scores && scores->op == OP_ADD)
        scores = take_bias(cx, s, scores->args[1]) ? scores->args[0] : NULL;
    const Routine *first = scores && scores->op == OP_LOAD
                               ? plain_product(sole_writer(&x->uses, scores->buffer))
                               : NULL;
    if (!first)
        return false;
    View products = first->operands[PRODUCT_RESULT];
    for (int d = SLICE; d <= COLUMN; d++)
        if (products.size[d] != weights.size[d])
            return false;
    return scores == view_read(cx, products, NULL) &&
           take_factor(x, s, QUERY, first->operands[PRODUCT_A]) &&
           take_factor(x, s, KEY, first->operands[PRODUCT_B]);
}

// The kernels that read the result, if each only rounds it to `dtype`; else none.
static KernelList roundings_of(const Expander *x, const Buffer *result, DType dtype) {
    KernelList readers = {0};
    EACH (step, use_of(&x->uses, result)->readers) {
        Kernel *reader = x->uses.steps.items[*step];
        const Expr *value = reader->layout ? reader->stores.items->value : NULL;
        if (!value || value->op != OP_CAST || value->dtype != dtype ||
            value->args[0]->op != OP_LOAD || value->args[0]->buffer != result ||
            result->kind != BUFFER_TEMPORARY)
            return (KernelList){0};
        PUSH(x->rewriter.cx, readers, reader);
    }
    return readers;
}

// The largest divisor of `slices` by which the value's indices split them, or else `best`.
static Expr *heads_in(Context *cx, Expr *value, Expr *slices, Expr *best) {
    EACH (it, expr_nodes(cx, value, 0)) {
        Expr *node = *it;
        if ((node->op == OP_QUOTIENT || node->op == OP_MODULO) &&
            node->args[0] == index_axis(cx, SLICE, slices) &&
            index_exact_div(cx, slices, node->args[1]) &&
            (!best || planned(cx, node->args[1]) > planned(cx, best)))
            best = node->args[1];
    }
    return best;
}

// Each operand is a copy, which meet_demands reads through.
static Tensor *attend(Lowering *lowering, const Spelling *s) {
    static const int heads_inside[] = {3, 1, 2, 0};
    Context *cx = lowering->cx;
    Expr *slices = s->like[QUERY].size[SLICE], *heads = NULL;
    for (int i = 0; i < OPERANDS && s->values[i]; i++)
        heads = heads_in(cx, s->values[i], slices, heads);
    heads = heads ? heads : slices;
    // The result is laid out like the query, whose positions may lie outside its heads.
    const Expr *row = index_stride(cx, s->values[QUERY]->args[0], ROW);
    Value operands[OPERANDS] = {0};
    for (int i = 0; i < OPERANDS && s->values[i]; i++) {
        int outer = i == KEY ? COLUMN : ROW, inner = ROW + COLUMN - outer;
        Loop loop = loop_over(lowering, 4,
                              (Expr *[]){index_exact_div(cx, slices, heads), heads,
                                         s->like[i].size[outer], s->like[i].size[inner]});
        Substitution at = substitution_new(cx);
        substitution_set(&at, SLICE, index_add(cx, index_mul(cx, loop.at[0], heads), loop.at[1]));
        substitution_set(&at, outer, loop.at[2]);
        substitution_set(&at, inner, loop.at[3]);
        bool is_inside = i == QUERY && row != s->like[QUERY].size[COLUMN];
        operands[i] = tensor_value(
            loop_store(&loop, substitute(&at, s->values[i]), is_inside ? heads_inside : NULL));
    }
    Value scale = number_value(expr_real(cx, DT_F64, s->scale));
    scale.keyword = "scale";
    return CALL(lowering, "scaled_dot_product_attention", operands[QUERY], operands[KEY],
                operands[VALUE], operands[BIAS], scale)
        .tensor;
}

void find_attention(Context *cx, Plan *plan) {
    if (!ANY(kernel, plan->kernels, plain_product(*kernel)))
        return;
    Expander *x = expander_new(cx, plan);
    Lowering lowering = {.cx = cx, .plan = plan};
    x->is_for_use = true;
    plan->kernels = (KernelList){0};
    EACH (kernel, x->uses.steps) {
        const Routine *second = plain_product(*kernel);
        Spelling s = {.scale = 1};
        KernelList roundings =
            second && read_spelling(x, second, &s)
                ? roundings_of(x, second->operands[PRODUCT_RESULT].buffer, s.values[VALUE]->dtype)
                : (KernelList){0};
        if (!roundings.count) {
            PUSH(cx, plan->kernels, *kernel);
            continue;
        }
        lowering.node = second->node;
        Tensor *result = attend(&lowering, &s);
        Buffer *rows = tensor_convert(&lowering, result, result->dtype, NULL)->storage->buffer;
        EACH (reader, roundings) {
            Store *store = (*reader)->stores.items;
            store->value = expr_load(cx, rows, store->value->args[0]->args[0]);
        }
    }
}
