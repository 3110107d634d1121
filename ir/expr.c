// Constructors of values. They fold constants and apply only rules that change no bit of a result.
#include "ir/complex.h"
#include "ir/index.h"
#include "ir/kernel.h"
#include "ir/scalar.h"

#include <math.h>

const char *reduce_name(ReduceKind kind) {
    static const char *const names[REDUCE_COUNT] = {
        "sum", "prod", "max", "min", "argmax", "argmin", "moments", "dot", "sum_exp", "argmax_exp"};
    return names[kind];
}

// Whether an index from memory picks a single element, rather than a row that packets can load.
static bool picks_element(const Expr *offset) {
    if (offset->op != OP_SUM)
        return offset->has & HAS_CHECK;
    for (int i = 0; i < offset->count; i++)
        if (offset->coefs[i] == 1 && offset->args[i]->has & HAS_CHECK)
            return true;
    return false;
}

int expr_cost(const Expr *e) {
    enum { PICKING = 30 }; // with its check and its wait; from a mask that looks up sequence ids
    if (e->op == OP_LOAD && picks_element(e->args[0]))
        return PICKING;
    bool is_free = e->op == OP_CAST && (is_narrow(e->args[0]->dtype) ||
                                        (is_integer(e->dtype) && is_integer(e->args[0]->dtype)));
    // A constant factor of a sum's terms rides in the FMA that adds them.
    bool hides_factor = e->op == OP_REDUCE && e->detail == REDUCE_SUM && e->args[0]->op == OP_MUL &&
                        is_const(e->args[0]->args[1]);
    int sharers = e->op == OP_RANDOM && e->detail == RANDOM_WORD ? 4 : 1;
    return is_free ? 0 : op_info(e->op)->cost / sharers - hides_factor;
}

// Most nodes that are asked for are a few constants, so a direct-mapped cache comes first.
Expr *expr_const(Context *cx, DType dtype, Scalar value) {
    enum { SLOTS = 251 };
    if (!cx->recent_constants)
        cx->recent_constants = NEW_ARRAY(cx, Expr *, SLOTS);
    Expr **slot = &cx->recent_constants[((uint64_t)value.i * DT_COUNT + dtype) % SLOTS];
    if (!*slot || (*slot)->dtype != dtype || (*slot)->value.i != value.i)
        *slot = expr_intern(cx, (Expr){.op = OP_CONST, .dtype = dtype, .value = value});
    return *slot;
}

Expr *expr_int(Context *cx, DType dtype, int64_t value) {
    return expr_const(cx, dtype, scalar_convert((Scalar){.i = value}, DT_I64, dtype));
}

Expr *expr_real(Context *cx, DType dtype, double value) {
    return expr_const(cx, dtype, scalar_convert((Scalar){.f = value}, DT_F64, dtype));
}

Expr *expr_bool(Context *cx, bool value) {
    return expr_const(cx, DT_BOOL, (Scalar){.i = value});
}

// Interns a node of up to three operands, or its value where they are all constants.
static Expr *folded(Context *cx, Op op, DType dtype, Expr *const *args, int count) {
    Expr shape = {.op = op, .dtype = dtype, .count = count, .args = (Expr **)args};
    Scalar values[3];
    for (int i = 0; i < count; i++) {
        if (!is_const(args[i])) {
            Expr *e = expr_intern(cx, shape);
            bool is_settled = e->has == HAS_SYMBOL && !e->axes && e->lo == e->hi;
            return is_settled ? expr_const(cx, dtype, (Scalar){.i = e->lo}) : e;
        }
        values[i] = args[i]->value;
    }
    return expr_const(cx, dtype, scalar_evaluate(&shape, values));
}

static bool fits(const Expr *e, DType dtype) {
    return e->lo > INT64_MIN && e->hi < INT64_MAX && e->lo >= dtype_info(dtype)->min &&
           e->hi <= dtype_info(dtype)->max;
}

// `e` as a value of the narrow float type, where it is one already; else NULL.
static Expr *exactly_narrow(Context *cx, DType dtype, Expr *e, int depth) {
    if (e->op == OP_CAST)
        return dtype_holds(dtype, e->args[0]->dtype) ? expr_cast(cx, dtype, e->args[0]) : NULL;
    if (is_const(e)) {
        Expr *rounded = expr_real(cx, dtype, e->value.f);
        return rounded->value.i == e->value.i ? rounded : NULL;
    }
    bool picks = e->op == OP_NEG || e->op == OP_ABS || e->op == OP_MAX || e->op == OP_MIN ||
                 e->op == OP_SELECT;
    if (!picks || depth == 0 || (dtype_size(dtype) == 1))
        return NULL;
    Expr *args[3];
    for (int i = 0; i < e->count; i++) {
        args[i] = e->op == OP_SELECT && i == 0 ? e->args[0]
                                               : exactly_narrow(cx, dtype, e->args[i], depth - 1);
        if (!args[i])
            return NULL;
    }
    return folded(cx, e->op, dtype, args, e->count);
}

Expr *expr_cast(Context *cx, DType dtype, Expr *a) {
    if (a->dtype == dtype)
        return a;
    if (a->op == OP_CAST) {
        Expr *inner = a->args[0];
        bool lossless = is_integer(a->dtype) && is_integer(inner->dtype)
                            ? fits(inner, a->dtype) || dtype_holds(a->dtype, inner->dtype)
                            : is_float(a->dtype) == is_float(inner->dtype) &&
                                  dtype_holds(a->dtype, inner->dtype);
        if (lossless || (inner->dtype == DT_BOOL && dtype_holds(a->dtype, DT_BOOL)))
            return expr_cast(cx, dtype, inner);
    }
    // Positions that resampling computes in floats become indices again.
    if (is_float(a->dtype) && (dtype == DT_I64 || dtype == DT_I32) && !(a->has & HAS_LOAD) &&
        a->axes) {
        Expr *index = folded(cx, OP_CAST, DT_INDEX, &a, 1);
        if (fits(index, DT_I32))
            return folded(cx, OP_CAST, dtype, &index, 1);
    }
    Expr *exact = is_narrow(dtype) && a->dtype == DT_F32 ? exactly_narrow(cx, dtype, a, 3) : NULL;
    return exact ? exact : folded(cx, OP_CAST, dtype, &a, 1);
}

Expr *expr_bitcast(Context *cx, DType dtype, Expr *a) {
    INVARIANT(cx, dtype_size(dtype) == dtype_size(a->dtype));
    if (a->op == OP_BITCAST && a->args[0]->dtype == dtype)
        return a->args[0];
    return a->dtype == dtype ? a : folded(cx, OP_BITCAST, dtype, &a, 1);
}

Expr *expr_select(Context *cx, Expr *condition, Expr *then, Expr *otherwise) {
    INVARIANT(cx, condition->dtype == DT_BOOL && then->dtype == otherwise->dtype);
    if (is_const(condition) || then == otherwise)
        return is_int(condition, 0) ? otherwise : then;
    if (condition->op == OP_NOT)
        return expr_select(cx, condition->args[0], otherwise, then);
    return folded(cx, OP_SELECT, then->dtype, (Expr *[]){condition, then, otherwise}, 3);
}

static Expr *apply_to_indices(Context *cx, Op op, Expr *a, Expr *b) {
    bool positive = b->lo > 0, both = positive && a->lo >= 0;
    switch (op) {
    case OP_ADD: return index_add(cx, a, b);
    case OP_SUB: return index_sub(cx, a, b);
    case OP_MUL: return index_mul(cx, a, b);
    case OP_NEG: return index_scale(cx, a, -1);
    case OP_ABS: return index_max(cx, index_max(cx, a, index_scale(cx, a, -1)), index_const(cx, 0));
    case OP_MIN: return index_min(cx, a, b);
    case OP_MAX: return index_max(cx, a, b);
    case OP_LT: return index_less(cx, a, b);
    case OP_LE: return expr_unary(cx, OP_NOT, index_less(cx, b, a));
    case OP_EQ: return index_equal(cx, a, b);
    case OP_NE: return expr_unary(cx, OP_NOT, index_equal(cx, a, b));
    case OP_FLOOR_DIV: return positive && !b->axes ? index_div(cx, a, b) : NULL;
    case OP_REMAINDER: return positive && !b->axes ? index_mod(cx, a, b) : NULL;
    case OP_DIV: return both && !b->axes ? index_div(cx, a, b) : NULL;
    case OP_FMOD: return both && !b->axes ? index_mod(cx, a, b) : NULL;
    default: return NULL;
    }
}

// Integer tensors made from iota are indices in disguise. As indices they simplify, and are
// computed in 32 bits where that is enough.
static Expr *as_index(Context *cx, Expr *e) {
    Expr *inner = e->op == OP_CAST ? e->args[0] : e;
    bool disguised = is_const(e) || (inner->dtype == DT_INDEX && fits(inner, e->dtype) &&
                                     !(inner->has & HAS_LOAD));
    bool small = fits(e, DT_I32) && (inner->op != OP_SUM || inner->count < 8) && inner->depth < 16;
    return disguised && small ? expr_cast(cx, DT_INDEX, e) : NULL;
}

static Expr *lift_to_indices(Context *cx, Op op, Expr *a, Expr *b) {
    Expr *left = as_index(cx, a), *right = as_index(cx, b);
    if (!left || !right || (op == OP_MUL && !is_const(left) && !is_const(right)))
        return NULL;
    Expr *result = apply_to_indices(cx, op, left, right);
    return !result || result->dtype == DT_BOOL ? result : expr_cast(cx, a->dtype, result);
}

static bool is_one(const Expr *e) {
    return is_real(e, 1) || is_int(e, 1);
}

static Expr *apply_identities(Context *cx, Op op, Expr *a, Expr *b) {
    bool integers = !is_float(a->dtype), flags = a->dtype == DT_BOOL;
    switch (op) {
    case OP_ADD: return is_int(a, 0) ? b : is_int(b, 0) ? a : NULL;
    case OP_SUB: return is_const(b) && b->value.i == 0 ? a : NULL;
    case OP_MUL:
    case OP_MUL_ROUNDED:
        if (is_real(b, -1))
            return expr_unary(cx, OP_NEG, a);
        return is_one(a) ? b : is_one(b) ? a : NULL;
    case OP_DIV:
    case OP_DIV_FAST: return is_one(b) ? a : NULL;
    case OP_NEG:
    case OP_NOT: return a->op == op ? a->args[0] : NULL;
    case OP_MAX:
    case OP_MIN: return a == b ? a : NULL;
    case OP_AND:
    case OP_OR:
        if (flags && (is_const(a) || is_const(b)))
            return is_int(a, op == OP_AND) || is_int(b, op == OP_OR) ? b : a;
        return a == b ? a : NULL;
    case OP_EQ:
    case OP_NE: return integers && a == b ? expr_bool(cx, op == OP_EQ) : NULL;
    default: return NULL;
    }
}

static Op on_booleans(Op op) {
    return op == OP_ADD || op == OP_MAX ? OP_OR : op == OP_MUL || op == OP_MIN ? OP_AND : op;
}

Expr *expr_apply(Context *cx, Op op, Expr *const *args) {
    const OpInfo *info = op_info(op);
    DType dtype = args[0]->dtype;
    Expr *a = args[0], *b = args[info->operands > 1], *wide[3];
    for (int i = 0; i < info->operands; i++) {
        INVARIANT(cx, args[i]->dtype == dtype);
        wide[i] = expr_cast(cx, compute_type(dtype), args[i]);
    }
    if (is_narrow(dtype))
        return expr_cast(cx, info->yields_bool ? DT_BOOL : dtype, expr_apply(cx, op, wide));
    Expr *spelt_out = dtype == DT_C64 ? apply_to_complex(cx, op, a, b) : NULL;
    if (spelt_out)
        return spelt_out;
    if (dtype == DT_C64 || !(is_float(dtype) ? info->float_text : info->integer_text))
        fail(cx, FAIL_UNSUPPORTED, "%s is not defined on %s; convert the operand first", info->name,
             dtype_name(dtype));
    if (dtype == DT_BOOL)
        op = on_booleans(op);
    Expr *result = dtype == DT_INDEX   ? apply_to_indices(cx, op, a, b)
                   : is_integer(dtype) ? lift_to_indices(cx, op, a, b)
                                       : NULL;
    if (!result && dtype == DT_INDEX) {
        for (int i = 0; i < info->operands; i++)
            wide[i] = expr_cast(cx, DT_I64, args[i]);
        return expr_cast(cx, DT_INDEX, folded(cx, op, DT_I64, wide, info->operands));
    }
    if (!result)
        result = apply_identities(cx, op, a, b);
    return result ? result
                  : folded(cx, op, info->yields_bool ? DT_BOOL : dtype, args, info->operands);
}

Expr *expr_unary(Context *cx, Op op, Expr *a) {
    return expr_apply(cx, op, (Expr *[]){a, a, a});
}

Expr *expr_binary(Context *cx, Op op, Expr *a, Expr *b) {
    return expr_apply(cx, op, (Expr *[]){a, b, b});
}

Expr *expr_fma(Context *cx, Expr *a, Expr *b, Expr *c) {
    return expr_apply(cx, OP_FMA, (Expr *[]){a, b, c});
}

Expr *expr_load(Context *cx, Buffer *buffer, Expr *offset) {
    // Only a guarded read that is never taken, or a loop that never runs, reads an empty buffer.
    if (is_int(buffer->elements, 0))
        return expr_int(cx, buffer->dtype, 0);
    return expr_intern(
        cx,
        (Expr){
            .op = OP_LOAD, .dtype = buffer->dtype, .buffer = buffer, .count = 1, .args = &offset});
}

Expr *expr_reduce(Context *cx, ReduceKind kind, AxisSet axes, Expr *const *args, int count) {
    INVARIANT(cx, axes && (kind == REDUCE_DOT || !is_narrow(args[0]->dtype)));
    return expr_intern(cx, (Expr){.op = OP_REDUCE,
                                  .dtype = compute_type(args[0]->dtype),
                                  .detail = (int)kind,
                                  .value.i = axes,
                                  .count = count,
                                  .args = (Expr **)args});
}

Expr *expr_result(Context *cx, Expr *reduce, int part) {
    bool position = part == 1 && reduce->count > 1 && reduce->detail != REDUCE_SUM_EXP;
    return expr_intern(cx, (Expr){.op = OP_RESULT,
                                  .dtype = position ? DT_INDEX : reduce->dtype,
                                  .detail = part,
                                  .count = 1,
                                  .args = &reduce});
}

Expr *expr_reduced(Context *cx, ReduceKind kind, AxisSet axes, Expr *operand) {
    if (axes)
        return expr_result(cx, expr_reduce(cx, kind, axes, &operand, 1), 0);
    // A sum starts from +0, so it is never -0.
    return kind == REDUCE_SUM ? expr_binary(cx, OP_ADD, operand, expr_int(cx, operand->dtype, 0))
                              : operand;
}

Expr *expr_seed(Context *cx, Expr *number) {
    return expr_intern(cx, (Expr){.op = OP_SEED, .dtype = DT_I64, .count = 1, .args = &number});
}

Expr *expr_random(Context *cx, RandomKind kind, Expr *seed, Expr *position, Expr *span) {
    return expr_intern(cx, (Expr){.op = OP_RANDOM,
                                  .dtype = span                  ? DT_I64
                                           : kind == RANDOM_WORD ? DT_I32
                                                                 : DT_F32,
                                  .detail = (int)kind,
                                  .count = span ? 3 : 2,
                                  .args = (Expr *[]){seed, position, span}});
}

Expr *expr_rebuild(Context *cx, Expr *e, Expr *const *args) {
    switch (e->op) {
    case OP_CONST:
    case OP_SYMBOL: return e;
    case OP_AXIS: return index_axis(cx, e->detail, args[0]);
    case OP_SUM: return index_sum(cx, e->value.i, e->coefs, args, e->count);
    case OP_PRODUCT: return index_product(cx, args, e->count);
    case OP_QUOTIENT: return index_div(cx, args[0], args[1]);
    case OP_MODULO: return index_mod(cx, args[0], args[1]);
    case OP_WITHIN: return index_within(cx, args[0], args[1]);
    case OP_CHECKED: return index_checked(cx, args[0], args[1], args[2], e->detail);
    case OP_LOAD: return expr_load(cx, e->buffer, args[0]);
    case OP_CAST: return expr_cast(cx, e->dtype, args[0]);
    case OP_BITCAST: return expr_bitcast(cx, e->dtype, args[0]);
    case OP_SELECT: return expr_select(cx, args[0], args[1], args[2]);
    case OP_REDUCE: return expr_reduce(cx, e->detail, reduced_axes(e), args, e->count);
    case OP_RESULT: return expr_result(cx, args[0], e->detail);
    case OP_SEED: return expr_seed(cx, args[0]);
    case OP_RANDOM:
        return expr_random(cx, e->detail, args[0], args[1], e->count > 2 ? args[2] : NULL);
    default: return expr_apply(cx, e->op, args);
    }
}
