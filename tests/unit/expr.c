// Expressions: interning, normal forms, guards, and that folding never changes a value.
#include "ir/index.h"
#include "ir/plan.h"
#include "ir/scalar.h"
#include "ir/walk.h"
#include "tests/unit/unit.h"

#include <math.h>

static Expr *symbol(Context *cx, const char *name) {
    PUSH(cx, cx->symbols, (Symbol){name, 1, 1 << 14});
    return index_symbol(cx, cx->symbols.count - 1);
}

static void equal_expressions_are_one_node(Context *cx) {
    enum { MANY = 5000 }; // the table grows on the way
    Expr **first = NEW_ARRAY(cx, Expr *, MANY), *n = symbol(cx, "n");
    for (int i = 0; i < MANY; i++)
        first[i] = index_offset(cx, n, i);
    for (int i = 0; i < MANY; i++)
        assert_ptr_equal(index_add(cx, index_const(cx, i), n), first[i]);
    assert_ptr_equal(expr_real(cx, DT_F32, NAN), expr_real(cx, DT_F32, NAN));
}

static void unequal_expressions_stay_apart(Context *cx) {
    Plan plan = {0};
    Expr *four = index_const(cx, 4), *i = index_axis(cx, 0, four);
    Buffer *a = plan_add_buffer(cx, &plan, "a", DT_F32, four, -1);
    Buffer *b = plan_add_buffer(cx, &plan, "a", DT_F32, four, -1);
    assert_ptr_not_equal(expr_load(cx, a, i), expr_load(cx, b, i));
    assert_ptr_not_equal(expr_real(cx, DT_F32, 0.0), expr_real(cx, DT_F32, -0.0));
    assert_ptr_not_equal(expr_int(cx, DT_I32, 1), expr_int(cx, DT_I64, 1));
    assert_ptr_not_equal(index_scale(cx, i, 2), index_scale(cx, i, 3));
    assert_ptr_not_equal(i, index_axis(cx, 1, four));
}

static void constants_keep_their_types_and_values(Context *cx) {
    const DType dtypes[] = {DT_I16, DT_I32, DT_I64, DT_INDEX};
    for (int i = 0; i < 6000; i++) {
        int value = i % 2000 - 1000;
        for (int d = 0; d < COUNT_OF(dtypes); d++) {
            Expr *e = expr_int(cx, dtypes[d], value);
            assert_true(e->dtype == dtypes[d] && is_int(e, value));
        }
    }
    assert_int_equal(cx->interned_count, 2000 * COUNT_OF(dtypes));
}

static void a_walk_lists_each_node_once_after_its_operands(Context *cx) {
    enum { LEVELS = 300 };
    Expr *levels[LEVELS] = {symbol(cx, "n")};
    levels[1] = expr_cast(cx, DT_F32, levels[0]);
    for (int i = 2; i < LEVELS; i++)
        levels[i] = expr_binary(cx, OP_MUL, levels[i - 1], levels[i - 1]);
    // A long walk outgrows the table of a short one, and leaves marks that the next must not see.
    const int tops[] = {3, LEVELS - 1, 5, LEVELS - 1};
    for (int t = 0; t < COUNT_OF(tops); t++) {
        walk_begin(cx);
        walk_on(cx, levels[tops[t]], 0);
        ExprList nodes = walk_on(cx, levels[2], 0);
        assert_int_equal(nodes.count, tops[t] + 1);
        assert_memory_equal((void *)nodes.items, (void *)levels, nodes.count * sizeof(Expr *));
    }
}

static void views_of_views_leave_no_division(Context *cx) {
    Expr *widths[] = {index_const(cx, 12), symbol(cx, "w")}, *height = symbol(cx, "h");
    for (int w = 0; w < COUNT_OF(widths); w++) {
        Expr *width = widths[w], *row = index_axis(cx, 0, height),
             *column = index_axis(cx, 1, width);
        Expr *flat = index_add(cx, index_mul(cx, row, width), column);
        assert_ptr_equal(index_div(cx, flat, width), row);
        assert_ptr_equal(index_mod(cx, flat, width), column);
        assert_ptr_equal(index_within(cx, flat, index_mul(cx, width, height)), flat);
        assert_ptr_equal(index_stride(cx, flat, 0), width);

        Expr *all = index_axis(cx, 2, index_mul(cx, width, height));
        Expr *rows = index_mul(cx, index_div(cx, all, width), width);
        assert_ptr_equal(index_add(cx, rows, index_mod(cx, all, width)), all);
        assert_null(index_stride(cx, rows, 2));
    }
}

static void decisions_are_guarded_unless_proved(Context *cx) {
    Expr *n = symbol(cx, "n"), *m = symbol(cx, "m");
    cx->examples = (int64_t[]){6, 6};
    assert_true(decide_less(cx, n, index_add(cx, n, m)));
    assert_int_equal(cx->guards.count, 0);

    assert_true(decide_equal(cx, n, m));
    assert_true(decide_equal(cx, n, m));
    assert_false(decide_less(cx, n, index_const(cx, 4)));
    assert_int_equal(cx->guards.count, 2);
    assert_true(size_evaluate(cx->guards.items[0], (int64_t[]){9, 9}).i);
    assert_false(size_evaluate(cx->guards.items[0], (int64_t[]){9, 8}).i);
    assert_true(size_evaluate(cx->guards.items[1], (int64_t[]){4, 1}).i);
    assert_false(size_evaluate(cx->guards.items[1], (int64_t[]){3, 1}).i);

    assert_int_equal(decide_value(cx, m), 6);
    assert_false(size_evaluate(cx->guards.items[2], (int64_t[]){6, 7}).i);
}

static void overflow_a_size(Context *cx, void *unused) {
    index_scale(cx, index_const(cx, INT64_MAX / 2), 3);
}

static void divide_by_zero(Context *cx, void *unused) {
    index_mod(cx, index_const(cx, 3), index_const(cx, 0));
}

static void impossible_sizes_are_errors(Context *cx) {
    assert_contains(failure_of(cx, overflow_a_size, NULL), "overflows");
    assert_contains(failure_of(cx, divide_by_zero, NULL), "divided by zero");
}

// The fuzzer builds values with the folding constructors and, beside them, op by op at each point.

enum { POINTS = 12, STEPS = 60 };

typedef struct {
    Expr *expr;
    Scalar at[POINTS];
} Value;

typedef struct {
    Context *cx;
    uint64_t seed, draws;
    Plan plan;
    Scalar loaded[DT_C64][POINTS]; // by buffer
    VEC(Value) values;
} Fuzzer;

static int below(Fuzzer *f, int limit) {
    return (int)(splitmix64(f->seed, f->draws++) % (uint64_t)limit);
}

static Scalar any_scalar(Fuzzer *f, DType dtype) {
    static const double reals[] = {0, -0.0, 1, -1, 0.3, -2.5, 257, 7e4, 1e-7, INFINITY, NAN};
    static const int64_t integers[] = {0, 1, -1, 2, 3, -5, 100, 255, 40000, INT32_MAX, INT64_MIN};
    if (is_float(dtype))
        return scalar_convert((Scalar){.f = reals[below(f, COUNT_OF(reals))]}, DT_F64, dtype);
    return scalar_convert((Scalar){.i = integers[below(f, COUNT_OF(integers))]}, DT_I64, dtype);
}

static Scalar evaluate(const Fuzzer *f, const Expr *e, int point) {
    if (e->op == OP_CONST || e->op == OP_AXIS || e->op == OP_LOAD)
        return e->op == OP_CONST  ? e->value
               : e->op == OP_AXIS ? (Scalar){.i = point}
                                  : f->loaded[e->buffer->id][point];
    Scalar args[64];
    for (int i = 0; i < e->count; i++)
        args[i] = evaluate(f, e->args[i], point);
    return scalar_evaluate(e, args);
}

static Value checked(const Fuzzer *f, Value v) {
    for (int p = 0; p < POINTS; p++) {
        Scalar got = evaluate(f, v.expr, p), want = v.at[p];
        bool real = is_float(v.expr->dtype);
        bool same = got.i == want.i || (real && isnan(got.f) && isnan(want.f));
        if (!same || (!real && (got.i < v.expr->lo || got.i > v.expr->hi)))
            fail_msg("seed %d: %s is %g, not %g, or is outside its interval", (int)f->seed,
                     expr_text(f->cx, v.expr), real ? got.f : (double)got.i,
                     real ? want.f : (double)want.i);
    }
    return v;
}

static Value cast(const Fuzzer *f, DType dtype, Value a) {
    Value v = {expr_cast(f->cx, dtype, a.expr)};
    for (int p = 0; p < POINTS; p++)
        v.at[p] = scalar_convert(a.at[p], a.expr->dtype, dtype);
    return checked(f, v);
}

static Value operand(Fuzzer *f, DType dtype) {
    if (below(f, 4))
        return cast(f, dtype, f->values.items[below(f, f->values.count)]);
    Value v = {expr_const(f->cx, dtype, any_scalar(f, dtype))};
    for (int p = 0; p < POINTS; p++)
        v.at[p] = v.expr->value;
    return v;
}

static Value next_value(Fuzzer *f) {
    static const Op logical[] = {OP_ADD, OP_MUL, OP_MAX, OP_MIN, OP_AND,
                                 OP_OR,  OP_XOR, OP_NOT, OP_EQ,  OP_LT};
    static const Op numeric[] = {OP_ADD,  OP_SUB,       OP_MUL, OP_DIV, OP_FLOOR_DIV,
                                 OP_FMOD, OP_REMAINDER, OP_MAX, OP_MIN, OP_NEG,
                                 OP_ABS,  OP_EQ,        OP_NE,  OP_LT,  OP_LE};
    DType dtype = below(f, DT_C64);
    Value a = operand(f, dtype), b = below(f, 8) ? operand(f, dtype) : a, v;
    if (!below(f, 6)) {
        Value condition = operand(f, DT_BOOL);
        v.expr = expr_select(f->cx, condition.expr, a.expr, b.expr);
        for (int p = 0; p < POINTS; p++)
            v.at[p] = condition.at[p].i ? a.at[p] : b.at[p];
        return v;
    }
    Op op = dtype == DT_BOOL ? logical[below(f, COUNT_OF(logical))]
                             : numeric[below(f, COUNT_OF(numeric))];
    v.expr = expr_binary(f->cx, op, a.expr, b.expr);
    for (int p = 0; p < POINTS; p++) {
        v.at[p] = scalar_apply(op, compute_type(dtype), (Scalar[]){a.at[p], b.at[p]});
        if (!op_info(op)->yields_bool)
            v.at[p] = scalar_convert(v.at[p], compute_type(dtype), dtype);
    }
    return v;
}

static void fuzz_once(Context *cx, void *seed) {
    Fuzzer *f = NEW(cx, Fuzzer);
    *f = (Fuzzer){.cx = cx, .seed = *(uint64_t *)seed};
    Expr *extent = index_const(cx, POINTS);
    Value iota = {index_axis(cx, 0, extent)};
    for (int p = 0; p < POINTS; p++)
        iota.at[p].i = p;
    for (DType dtype = 0; dtype < DT_C64; dtype++) {
        Value v = {expr_load(cx, plan_add_buffer(cx, &f->plan, "x", dtype, extent, -1), iota.expr)};
        for (int p = 0; p < POINTS; p++)
            v.at[p] = f->loaded[dtype][p] = any_scalar(f, dtype);
        PUSH(cx, f->values, below(f, 2) ? v : cast(f, dtype, iota));
    }
    for (int step = 0; step < STEPS; step++) {
        Value v = checked(f, next_value(f));
        if (v.expr->depth < 14)
            PUSH(cx, f->values, v);
    }
}

static void folding_changes_no_bit(void **state) {
    for (uint64_t seed = 0; seed < fuzz_rounds(); seed++) {
        Context cx = {0};
        if (!context_try(&cx, fuzz_once, &seed))
            fail_msg("seed %d: %s", (int)seed, text_string(&cx.errors));
        context_release(&cx);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(equal_expressions_are_one_node),
        CONTEXT_TEST(unequal_expressions_stay_apart),
        CONTEXT_TEST(constants_keep_their_types_and_values),
        CONTEXT_TEST(a_walk_lists_each_node_once_after_its_operands),
        CONTEXT_TEST(views_of_views_leave_no_division),
        CONTEXT_TEST(decisions_are_guarded_unless_proved),
        CONTEXT_TEST(impossible_sizes_are_errors),
        cmocka_unit_test(folding_changes_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
