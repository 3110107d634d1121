// The index simplifier, fuzzed: a random formula is built with the simplifying constructors and, at
// the same time, computed directly at sample points. Values, intervals and proofs must agree.
#include "ir/index.h"

#include "ir/plan.h"
#include "ir/scalar.h"
#include "ir/walk.h"
#include "tests/unit/unit.h"

#include <inttypes.h>

enum { SYMBOLS = 2, AXES = 3, POINTS = 48, STEPS = 14 };

// An expression, the formula that it came from, and that formula's value at each point.
typedef struct {
    Expr *expr;
    const char *formula;
    int64_t at[POINTS];
} Value;

typedef struct {
    Context *cx;
    uint64_t seed, draws;
    int64_t symbols[POINTS][SYMBOLS], axes[POINTS][AXES];
    VEC(Value) sizes, indices; // sizes are positive and have no axes
} Fuzzer;

static int64_t below(Fuzzer *f, int64_t limit) {
    return (int64_t)(splitmix64(f->seed, f->draws++) % (uint64_t)limit);
}

// Mistakes hide at the ends of a range.
static int64_t between(Fuzzer *f, int64_t lo, int64_t hi) {
    int64_t choice = below(f, 4);
    return choice == 0 ? lo : choice == 1 ? hi : lo + below(f, hi - lo + 1);
}

static int64_t floored(int64_t a, int64_t b) {
    return (a - (a % b + b) % b) / b;
}

// OP_WITHIN is unspecified out of range; this clamps.
static int64_t evaluate(const Fuzzer *f, const Expr *e, int point) {
    if (e->op == OP_AXIS)
        return f->axes[point][e->detail];
    if (!e->axes)
        return size_evaluate(e, f->symbols[point]).i;
    Scalar args[64];
    for (int i = 0; i < e->count; i++)
        args[i].i = evaluate(f, e->args[i], point);
    return scalar_evaluate(e, args).i;
}

static void require(const Fuzzer *f, bool holds, const char *claim, const Value *v, int point) {
    if (holds)
        return;
    const int64_t *s = f->symbols[point], *i = f->axes[point];
    fail_msg("seed %" PRIu64 ": wrong %s\n%s\nbecame %s in [%" PRId64 ", %" PRId64 "]\nand is "
             "%" PRId64 " at s = (%" PRId64 ", %" PRId64 "), i = (%" PRId64 ", %" PRId64
             ", %" PRId64 ")",
             f->seed, claim, v->formula, expr_text(f->cx, v->expr), v->expr->lo, v->expr->hi,
             v->at[point], s[0], s[1], i[0], i[1], i[2]);
}

static void check_value(const Fuzzer *f, const Value *v) {
    for (int p = 0; p < POINTS; p++) {
        require(f, evaluate(f, v->expr, p) == v->at[p], "value", v, p);
        require(f, v->expr->lo <= v->at[p] && v->at[p] <= v->expr->hi, "interval", v, p);
    }
}

static Value constant(Fuzzer *f, int64_t value) {
    Value v = {index_const(f->cx, value), format(f->cx, "%" PRId64, value)};
    for (int p = 0; p < POINTS; p++)
        v.at[p] = value;
    return v;
}

typedef enum { ADD, SUB, MUL, DIV, MOD, CEIL_DIV, LEAST, MOST, LESS, EQUAL, IN_RANGE } Operation;

static int64_t directly(Operation operation, int64_t a, int64_t b) {
    switch (operation) {
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case DIV: return floored(a, b);
    case MOD: return a - b * floored(a, b);
    case CEIL_DIV: return -floored(-a, b);
    case LEAST: return MIN(a, b);
    case MOST: return MAX(a, b);
    case LESS: return a < b;
    case EQUAL: return a == b;
    default: return 0 <= a && a < b;
    }
}

static Value apply(Fuzzer *f, Operation operation, Value a, Value b) {
    static const struct {
        const char *name;
        Expr *(*build)(Context *, Expr *, Expr *);
    } table[] = {{"+", index_add},    {"-", index_sub},      {"*", index_mul},
                 {"/", index_div},    {"%", index_mod},      {"ceil/", index_ceil_div},
                 {"min", index_min},  {"max", index_max},    {"<", index_less},
                 {"==", index_equal}, {"in", index_in_range}};
    Value v = {table[operation].build(f->cx, a.expr, b.expr),
               format(f->cx, "(%s %s %s)", a.formula, table[operation].name, b.formula)};
    for (int p = 0; p < POINTS; p++)
        v.at[p] = directly(operation, a.at[p], b.at[p]);
    check_value(f, &v);
    return v;
}

static Value any_size(Fuzzer *f) {
    return f->sizes.items[below(f, f->sizes.count)];
}

static Value any_index(Fuzzer *f) {
    int64_t age = below(f, below(f, 2) ? 3 : f->indices.count);
    return f->indices.items[f->indices.count - 1 - age];
}

static void make_sizes(Fuzzer *f) {
    static const int64_t usual[] = {2, 3, 4, 5, 6, 8, 12, 16, 24};
    Context *cx = f->cx;
    for (int s = 0; s < SYMBOLS; s++) {
        int64_t lo = between(f, 1, 3), hi = below(f, 2) ? lo + below(f, 9) : 1000;
        PUSH(cx, cx->symbols, (Symbol){format(cx, "s%d", s), lo, hi});
        Value v = {index_symbol(cx, s), format(cx, "s%d{%" PRId64 "..%" PRId64 "}", s, lo, hi)};
        for (int p = 0; p < POINTS; p++)
            v.at[p] = f->symbols[p][s] = between(f, lo, MIN(hi, 20));
        if (below(f, 3))
            PUSH(cx, f->sizes, v);
    }
    for (int i = 0; i < 2; i++)
        PUSH(cx, f->sizes, constant(f, usual[below(f, COUNT_OF(usual))]));
    static const Operation growing[] = {MUL, MUL, MUL, ADD, CEIL_DIV, MOST};
    int simple = f->sizes.count;
    for (int i = 0; i < 3; i++) {
        Value a = f->sizes.items[below(f, simple)], b = f->sizes.items[below(f, simple)];
        Value size = apply(f, growing[below(f, COUNT_OF(growing))], a, b);
        PUSH(cx, f->sizes, size);
    }
}

// The axes, and their row-major offset, which is what views divide.
static void make_axes(Fuzzer *f) {
    Value flat = constant(f, 0);
    for (int slot = 0; slot < AXES; slot++) {
        Value extent = any_size(f);
        Value v = {index_axis(f->cx, slot, extent.expr),
                   format(f->cx, "i%d{%s}", slot, extent.formula)};
        for (int p = 0; p < POINTS; p++)
            v.at[p] = f->axes[p][slot] = between(f, 0, extent.at[p] - 1);
        flat = apply(f, ADD, apply(f, MUL, flat, extent), v);
        PUSH(f->cx, f->indices, v);
        PUSH(f->cx, f->indices, flat);
    }
}

static Value next_index(Fuzzer *f) {
    Value a = any_index(f), b = any_index(f), size = any_size(f), other = any_size(f);
    switch (below(f, 12)) {
    case 0: return apply(f, ADD, apply(f, MUL, a, size), b);
    case 1: return apply(f, ADD, a, constant(f, between(f, -9, 9)));
    case 2: return apply(f, MUL, a, constant(f, between(f, -4, 8)));
    case 3: return apply(f, SUB, a, below(f, 2) ? b : size);
    case 4: return apply(f, SUB, apply(f, SUB, size, constant(f, 1)), a);
    case 5: return apply(f, below(f, 2) ? LEAST : MOST, a, below(f, 2) ? b : size);
    case 6: return apply(f, below(f, 4) ? DIV : CEIL_DIV, a, size);
    case 7: return apply(f, MOD, a, size);
    case 8: return apply(f, MOD, apply(f, DIV, a, size), other);
    case 9: return apply(f, DIV, apply(f, MOD, a, apply(f, MUL, size, other)), other);
    default: { // digits put together again, rightly or not
        Value high = apply(f, DIV, below(f, 4) ? a : b, size);
        high = below(f, 2) ? apply(f, MOD, high, other) : high;
        return apply(f, ADD, apply(f, MUL, high, below(f, 4) ? size : other),
                     apply(f, MOD, a, size));
    }
    }
}

static void check_proofs(Fuzzer *f, const Value *v) {
    Context *cx = f->cx;
    Value size = any_size(f);
    bool nonnegative = provably_nonnegative(cx, v->expr);
    int alignment = index_alignment(cx, v->expr, 16);
    Expr *exact = index_exact_div(cx, v->expr, size.expr);
    for (int p = 0; p < POINTS; p++) {
        require(f, !nonnegative || v->at[p] >= 0, "sign", v, p);
        require(f, v->at[p] % alignment == 0, "alignment", v, p);
        require(f, !exact || evaluate(f, exact, p) * size.at[p] == v->at[p], "exact quotient", v,
                p);
    }
    apply(f, LESS, *v, below(f, 2) ? size : any_index(f));
    apply(f, LESS, size, *v);
    apply(f, EQUAL, *v, any_index(f));
    apply(f, IN_RANGE, *v, size);
}

// A guarded index is its operand where that is in range, and its guard says exactly where.
static void check_within(Fuzzer *f, const Value *v) {
    Value extent = below(f, 2) ? any_size(f) : apply(f, MUL, any_size(f), any_size(f));
    Value guarded = *v;
    guarded.expr = index_within(f->cx, v->expr, extent.expr);
    guarded.formula = format(f->cx, "within(%s, %s)", v->formula, extent.formula);
    Expr *guard = predicate_of_offset(f->cx, guarded.expr);
    for (int p = 0; p < POINTS; p++) {
        bool inside = 0 <= v->at[p] && v->at[p] < extent.at[p];
        require(f, evaluate(f, guard, p) == inside, "guard", &guarded, p);
        require(f, !inside || evaluate(f, guarded.expr, p) == v->at[p], "value", &guarded, p);
    }
}

// Running an axis backwards twice over changes nothing.
static void check_substitution(Fuzzer *f, const Value *v) {
    Expr *axis = f->indices.items[0].expr;
    if (axis->op != OP_AXIS)
        return;
    Expr *reversed = index_sub(f->cx, index_offset(f->cx, axis->args[0], -1), axis);
    Value twice = *v;
    for (int i = 0; i < 2; i++)
        twice.expr = substitute_axis(f->cx, twice.expr, 0, reversed);
    check_value(f, &twice);
}

static void fuzz_once(Context *cx, void *seed) {
    Fuzzer *f = NEW(cx, Fuzzer);
    *f = (Fuzzer){.cx = cx, .seed = *(uint64_t *)seed};
    make_sizes(f);
    make_axes(f);
    for (int step = 0; step < STEPS; step++) {
        Value v = next_index(f);
        bool small = strlen(v.formula) < 400;
        for (int p = 0; p < POINTS; p++)
            small &= llabs(v.at[p]) < INT32_MAX;
        if (!small)
            continue;
        check_proofs(f, &v);
        check_within(f, &v);
        check_substitution(f, &v);
        PUSH(cx, f->indices, v);
    }
}

static void simplified_indices_keep_their_values(void **state) {
    uint64_t rounds = fuzz_rounds(), refused = 0;
    for (uint64_t seed = 0; seed < rounds; seed++) {
        Context cx = {0};
        if (!context_try(&cx, fuzz_once, &seed) && cx.failure != FAIL_UNSUPPORTED)
            fail_msg("seed %" PRIu64 ": %s", seed, text_string(&cx.errors));
        refused += cx.failure == FAIL_UNSUPPORTED;
        context_release(&cx);
    }
    assert_true(refused <= rounds / 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(simplified_indices_keep_their_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
