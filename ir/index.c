// The normal form of an index: a constant plus terms sorted by age, each a multiple of an atom or
// of a product of atoms. Division and comparison are in ir/divide.c.
#include "ir/polynomial.h"

#include <stdlib.h>

static _Noreturn void overflow(Context *cx) {
    fail(cx, FAIL_GRAPH, "size arithmetic overflows 64 bits; use smaller sizes");
}

static int64_t checked_add(Context *cx, int64_t a, int64_t b) {
    return __builtin_add_overflow(a, b, &a) ? (overflow(cx), 0) : a;
}

static int64_t checked_mul(Context *cx, int64_t a, int64_t b) {
    return __builtin_mul_overflow(a, b, &a) ? (overflow(cx), 0) : a;
}

static _Noreturn void too_complex(Context *cx) {
    fail(cx, FAIL_UNSUPPORTED,
         "a size or index here has over %d terms or %d factors; give its symbols fixed values",
         MAX_TERMS, MAX_FACTORS);
}

Expr *index_const(Context *cx, int64_t value) {
    return expr_const(cx, DT_INDEX, (Scalar){.i = value});
}

Expr *index_symbol(Context *cx, int number) {
    const Symbol *symbol = &cx->symbols.items[number];
    if (symbol->lo == symbol->hi)
        return index_const(cx, symbol->lo);
    return expr_intern(cx, (Expr){.op = OP_SYMBOL, .dtype = DT_INDEX, .detail = number});
}

Expr *index_axis(Context *cx, int slot, Expr *extent) {
    if (is_int(extent, 1))
        return index_const(cx, 0);
    if (slot >= MAX_AXES)
        fail(cx, FAIL_UNSUPPORTED, "this op needs over %d axes; use tensors of lower rank",
             MAX_AXES);
    return expr_intern(
        cx, (Expr){.op = OP_AXIS, .dtype = DT_INDEX, .detail = slot, .count = 1, .args = &extent});
}

static void add_term(Context *cx, Polynomial *p, int64_t coef, Expr *term) {
    int at = 0;
    while (at < p->count && p->terms[at]->id < term->id)
        at++;
    if (at == p->count || p->terms[at] != term) {
        if (p->count == MAX_TERMS)
            too_complex(cx);
        for (int i = p->count++; i > at; i--) {
            p->terms[i] = p->terms[i - 1];
            p->coefs[i] = p->coefs[i - 1];
        }
        p->terms[at] = term;
        p->coefs[at] = 0;
    }
    p->coefs[at] = checked_add(cx, p->coefs[at], coef);
    if (p->coefs[at] != 0)
        return;
    for (p->count--; at < p->count; at++) {
        p->terms[at] = p->terms[at + 1];
        p->coefs[at] = p->coefs[at + 1];
    }
}

void polynomial_add(Context *cx, Polynomial *p, int64_t coef, Expr *e) {
    INVARIANT(cx, e->dtype == DT_INDEX);
    if (e->op != OP_CONST && e->op != OP_SUM) {
        add_term(cx, p, coef, e);
        return;
    }
    p->constant = checked_add(cx, p->constant, checked_mul(cx, coef, e->value.i));
    for (int i = 0; i < e->count; i++)
        add_term(cx, p, checked_mul(cx, coef, e->coefs[i]), e->args[i]);
}

void polynomial_set(Context *cx, Polynomial *p, Expr *e) {
    polynomial_clear(p);
    polynomial_add(cx, p, 1, e);
}

Expr *polynomial_expr(Context *cx, Polynomial *p) {
    if (p->count == 0)
        return index_const(cx, p->constant);
    if (p->count == 1 && p->constant == 0 && p->coefs[0] == 1)
        return p->terms[0];
    return expr_intern(cx, (Expr){.op = OP_SUM,
                                  .dtype = DT_INDEX,
                                  .value.i = p->constant,
                                  .count = p->count,
                                  .args = p->terms,
                                  .coefs = p->coefs});
}

static int by_age(const void *a, const void *b) {
    uint32_t first = (*(Expr *const *)a)->id, second = (*(Expr *const *)b)->id;
    return (first > second) - (first < second);
}

Expr *monomial(Context *cx, Expr **atoms, int count) {
    if (count <= 1)
        return count ? atoms[0] : index_const(cx, 1);
    qsort(atoms, (size_t)count, sizeof(Expr *), by_age);
    return expr_intern(cx,
                       (Expr){.op = OP_PRODUCT, .dtype = DT_INDEX, .count = count, .args = atoms});
}

int monomial_atoms(Expr *term, Expr **atoms) {
    if (term->op != OP_PRODUCT) {
        atoms[0] = term;
        return !is_const(term);
    }
    for (int i = 0; i < term->count; i++)
        atoms[i] = term->args[i];
    return term->count;
}

static Expr *monomial_mul(Context *cx, Expr *a, Expr *b) {
    Expr *atoms[2 * MAX_FACTORS];
    int count = monomial_atoms(a, atoms);
    count += monomial_atoms(b, atoms + count);
    if (count > MAX_FACTORS)
        too_complex(cx);
    return monomial(cx, atoms, count);
}

Expr *monomial_div(Context *cx, Expr *term, Expr *divisor) {
    Expr *atoms[MAX_FACTORS], *removed[MAX_FACTORS];
    int count = monomial_atoms(term, atoms);
    for (int i = monomial_atoms(divisor, removed) - 1; i >= 0; i--) {
        int at = 0;
        while (at < count && atoms[at] != removed[i])
            at++;
        if (at == count)
            return NULL;
        atoms[at] = atoms[--count];
    }
    return monomial(cx, atoms, count);
}

static Expr *atom_with_op(Expr *term, Op op, int which) {
    Expr *atoms[MAX_FACTORS];
    for (int i = 0, count = monomial_atoms(term, atoms); i < count; i++)
        if (atoms[i]->op == op && which-- == 0)
            return atoms[i];
    return NULL;
}

// Whether `p` holds, with the same coefficient, a term of `part` that is a division.
static bool holds_division_of(Context *cx, const Polynomial *p, Expr *part) {
    Polynomial wanted;
    polynomial_set(cx, &wanted, part);
    for (int i = 0; i < wanted.count; i++)
        for (int j = 0; j < p->count; j++)
            if (p->terms[j] == wanted.terms[i] && p->coefs[j] == wanted.coefs[i] &&
                (atom_with_op(p->terms[j], OP_QUOTIENT, 0) ||
                 atom_with_op(p->terms[j], OP_MODULO, 0)))
                return true;
    return false;
}

static int count_divisions(const Polynomial *p) {
    int count = 0;
    for (int i = 0; i < p->count; i++)
        count +=
            atom_with_op(p->terms[i], OP_QUOTIENT, 0) || atom_with_op(p->terms[i], OP_MODULO, 0);
    return count;
}

// x % d + d * (x / d) is x, and x % d + d * (x / d % e) is x % (d * e). A term `low` that holds
// x % d is joined with the digit above it; `above` is e, or NULL for the top digit.
static bool join_digits(Context *cx, Polynomial *p, int low, Expr *above) {
    Expr *digit = atom_with_op(p->terms[low], OP_MODULO, 0);
    Expr *x = digit->args[0], *d = digit->args[1];
    Expr *weight = index_scale(cx, monomial_div(cx, p->terms[low], digit), p->coefs[low]);
    if (weight->hi > INT64_MAX / MAX(d->hi, 1) / (above ? MAX(above->hi, 1) : 1) ||
        weight->lo < -INT32_MAX)
        return false;
    Expr *high = index_div(cx, x, d);
    high = index_mul(cx, index_mul(cx, weight, d), above ? index_mod(cx, high, above) : high);
    if (!holds_division_of(cx, p, high))
        return false;
    Polynomial joined = *p;
    polynomial_add(cx, &joined, -p->coefs[low], p->terms[low]);
    polynomial_add(cx, &joined, -1, high);
    polynomial_add(cx, &joined, 1,
                   index_mul(cx, weight, above ? index_mod(cx, x, index_mul(cx, d, above)) : x));
    if (count_divisions(&joined) >= count_divisions(p))
        return false;
    *p = joined;
    return true;
}

static bool join_any_digits(Context *cx, Polynomial *p) {
    if (count_divisions(p) < 2)
        return false;
    for (int low = 0; low < p->count; low++) {
        if (!atom_with_op(p->terms[low], OP_MODULO, 0))
            continue;
        if (join_digits(cx, p, low, NULL))
            return true;
        for (int high = 0; high < p->count; high++) {
            Expr *digit = atom_with_op(p->terms[high], OP_MODULO, 0);
            if (high != low && digit && p->coefs[high] % p->coefs[low] == 0 &&
                join_digits(cx, p, low, digit->args[1]))
                return true;
        }
    }
    return false;
}

Expr *index_sum(Context *cx, int64_t constant, const int64_t *coefs, Expr *const *terms,
                int count) {
    Polynomial p;
    polynomial_clear(&p);
    p.constant = constant;
    for (int i = 0; i < count; i++)
        polynomial_add(cx, &p, coefs[i], terms[i]);
    while (join_any_digits(cx, &p))
        continue;
    return polynomial_expr(cx, &p);
}

Expr *index_add(Context *cx, Expr *a, Expr *b) {
    return index_sum(cx, 0, (int64_t[]){1, 1}, (Expr *[]){a, b}, 2);
}

Expr *index_sub(Context *cx, Expr *a, Expr *b) {
    return index_sum(cx, 0, (int64_t[]){1, -1}, (Expr *[]){a, b}, 2);
}

static Expr *affine(Context *cx, Expr *a, int64_t factor, int64_t offset) {
    Polynomial p;
    polynomial_clear(&p);
    p.constant = offset;
    polynomial_add(cx, &p, factor, a);
    return polynomial_expr(cx, &p);
}

Expr *index_offset(Context *cx, Expr *a, int64_t by) {
    return by == 0 ? a : affine(cx, a, 1, by);
}

Expr *index_scale(Context *cx, Expr *a, int64_t by) {
    return by == 1 ? a : affine(cx, a, by, 0);
}

Expr *index_mul(Context *cx, Expr *a, Expr *b) {
    if (is_const(a) || is_const(b))
        return is_const(a) ? index_scale(cx, b, a->value.i) : index_scale(cx, a, b->value.i);
    Polynomial left, right, product;
    polynomial_set(cx, &left, a);
    polynomial_set(cx, &right, b);
    polynomial_clear(&product);
    polynomial_add(cx, &product, left.constant, b);
    for (int i = 0; i < left.count; i++) {
        polynomial_add(cx, &product, checked_mul(cx, left.coefs[i], right.constant), left.terms[i]);
        for (int j = 0; j < right.count; j++)
            polynomial_add(cx, &product, checked_mul(cx, left.coefs[i], right.coefs[j]),
                           monomial_mul(cx, left.terms[i], right.terms[j]));
    }
    return polynomial_expr(cx, &product);
}

Expr *index_product(Context *cx, Expr *const *factors, int count) {
    Expr *product = index_const(cx, 1);
    for (int i = 0; i < count; i++)
        product = index_mul(cx, product, factors[i]);
    return product;
}

Expr *index_stride(Context *cx, Expr *a, int slot) {
    Polynomial p, stride;
    polynomial_set(cx, &p, a);
    polynomial_clear(&stride);
    for (int i = 0; i < p.count; i++) {
        if (!(p.terms[i]->axes & AXIS_BIT(slot)))
            continue;
        Expr *axis = atom_with_op(p.terms[i], OP_AXIS, 0);
        Expr *factor = axis && axis->detail == slot ? monomial_div(cx, p.terms[i], axis) : NULL;
        if (!factor || factor->axes || factor->has & HAS_LOAD)
            return NULL;
        polynomial_add(cx, &stride, p.coefs[i], factor);
    }
    return polynomial_expr(cx, &stride);
}
