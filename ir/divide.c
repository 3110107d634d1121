// Division, remainder and comparison of indices. Every rule comes from one idea: write x as
// g * quotient + rest, and prove that 0 <= rest < g.
#include "ir/polynomial.h"
#include "ir/scalar.h"

typedef struct {
    Expr *quotient, *rest;
    bool reduced; // 0 <= rest < g
} Split;

static Expr *node(Context *cx, Op op, DType dtype, Expr *a, Expr *b) {
    return expr_intern(cx, (Expr){.op = op, .dtype = dtype, .count = 2, .args = (Expr *[]){a, b}});
}

// Wide intervals are left alone, so that reasoning about an index never overflows.
static bool is_moderate(const Expr *e) {
    return e->lo > -((int64_t)1 << 60) && e->hi < (int64_t)1 << 60;
}

static int degree(Expr *term) {
    return term->op == OP_PRODUCT ? term->count : 1;
}

// Graded lexicographic order, which multiplication preserves.
static int leading_term(const Polynomial *p) {
    int best = 0;
    for (int i = 1; i < p->count; i++) {
        Expr *a[MAX_FACTORS], *b[MAX_FACTORS];
        int order = degree(p->terms[i]) - degree(p->terms[best]);
        int count = monomial_atoms(p->terms[i], a);
        monomial_atoms(p->terms[best], b);
        for (int j = 0; j < count && order == 0; j++)
            order = (a[j]->id < b[j]->id) - (a[j]->id > b[j]->id);
        best = order > 0 ? i : best;
    }
    return best;
}

// Long division: takes out every multiple of the divisor's leading term.
static Split divide_terms(Context *cx, Expr *x, Expr *divisor) {
    Polynomial left, rest, quotient, by;
    polynomial_set(cx, &left, x);
    polynomial_set(cx, &by, divisor);
    polynomial_clear(&rest);
    polynomial_clear(&quotient);
    int top = leading_term(&by);
    Expr *top_term = by.count ? by.terms[top] : index_const(cx, 1);
    int64_t top_coef = by.count ? by.coefs[top] : by.constant;
    while (left.count) {
        int at = by.count ? leading_term(&left) : left.count - 1;
        int64_t coef = left.coefs[at];
        Expr *term = left.terms[at];
        Expr *factor =
            top_coef > 0 && coef % top_coef == 0 ? monomial_div(cx, term, top_term) : NULL;
        if (factor) {
            polynomial_add(cx, &quotient, coef / top_coef, factor);
            polynomial_add(cx, &left, -(coef / top_coef), index_mul(cx, factor, divisor));
        } else {
            polynomial_add(cx, &rest, coef, term);
            polynomial_add(cx, &left, -coef, term);
        }
    }
    rest.constant = left.constant;
    if (!by.count && top_coef > 0) {
        quotient.constant = floor_quotient(left.constant, top_coef);
        rest.constant = (left.constant % top_coef + top_coef) % top_coef;
    }
    return (Split){polynomial_expr(cx, &quotient), polynomial_expr(cx, &rest), false};
}

Expr *index_exact_div(Context *cx, Expr *a, Expr *divisor) {
    if (is_int(divisor, 0))
        return NULL;
    Split split = divide_terms(cx, a, divisor);
    return is_int(split.rest, 0) ? split.quotient : NULL;
}

static Expr *bound(Context *cx, Expr *e, bool upper);

// A bound of a non-negative atom in terms of symbols alone, or NULL.
static Expr *atom_bound(Context *cx, Expr *atom, bool upper) {
    if (!atom->axes && !(atom->has & HAS_LOAD) && atom->op != OP_MODULO)
        return atom;
    if (!upper)
        return index_const(cx, atom->lo);
    if (atom->op == OP_AXIS || atom->op == OP_MODULO || atom->op == OP_WITHIN)
        return index_offset(cx, atom->args[atom->count - 1], -1);
    for (int i = 0; atom->op == OP_MIN && i < 2; i++)
        if (!atom->args[i]->axes && !(atom->args[i]->has & HAS_LOAD))
            return atom->args[i];
    Expr *dividend = atom->op == OP_QUOTIENT ? bound(cx, atom->args[0], true) : NULL;
    Expr *limit =
        dividend ? index_exact_div(cx, index_offset(cx, dividend, 1), atom->args[1]) : NULL;
    return limit               ? index_offset(cx, limit, -1)
           : is_moderate(atom) ? index_const(cx, atom->hi)
                               : NULL;
}

// Terms with the same varying atoms are bounded together: in (s - 1) * i the factor has one sign.
static Expr *bound(Context *cx, Expr *e, bool upper) {
    if (!is_moderate(e))
        return NULL;
    Polynomial p;
    polynomial_set(cx, &p, e);
    Expr *total = index_const(cx, 0);
    while (p.count) {
        Expr *atoms[MAX_FACTORS], *varying = NULL;
        for (int i = 0; i < p.count && !varying; i++)
            for (int j = monomial_atoms(p.terms[i], atoms) - 1; j >= 0; j--)
                if (atoms[j]->axes || atoms[j]->has & HAS_LOAD || atoms[j]->op == OP_MODULO)
                    varying = atoms[j];
        if (!varying)
            break;
        Split part = divide_terms(cx, polynomial_expr(cx, &p), varying);
        Expr *factor = part.quotient;
        bool fixed = !factor->axes && !(factor->has & HAS_LOAD);
        if (!fixed || varying->lo < 0 || (factor->lo < 0 && factor->hi > 0))
            return NULL;
        Expr *end = atom_bound(cx, varying, upper == (factor->lo >= 0));
        if (!end)
            return NULL;
        total = index_add(cx, total, index_mul(cx, factor, end));
        polynomial_set(cx, &p, part.rest);
    }
    return index_add(cx, total, polynomial_expr(cx, &p));
}

bool provably_nonnegative(Context *cx, Expr *a) {
    if (a->lo >= 0 || a->hi < 0 || !(a->has & HAS_SYMBOL))
        return a->lo >= 0;
    Expr *least = bound(cx, a, false);
    return least && least->lo >= 0;
}

static bool provably_less(Context *cx, Expr *a, Expr *b) {
    if (a->hi < b->lo)
        return true;
    return is_moderate(a) && is_moderate(b) &&
           provably_nonnegative(cx, index_offset(cx, index_sub(cx, b, a), -1));
}

static Split split_by(Context *cx, Expr *x, Expr *g) {
    Split split = divide_terms(cx, x, g);
    if (!is_moderate(split.rest) || !is_moderate(g))
        return split;
    // A descending index leaves its rest a whole period too low.
    int64_t period =
        is_const(g) ? floor_quotient(split.rest->lo, g->value.i) : -(split.rest->lo < 0);
    Expr *rest = index_sub(cx, split.rest, index_scale(cx, g, period));
    if (provably_nonnegative(cx, rest) && provably_less(cx, rest, g))
        return (Split){index_offset(cx, split.quotient, period), rest, true};
    return split;
}

// Looks among the coefficients of x for a factor g of `multiple` (0: any) that splits it.
static Expr *find_factor(Context *cx, Expr *x, Expr *multiple, Split *best) {
    if (x->op != OP_SUM && x->op != OP_PRODUCT)
        return NULL;
    Polynomial p, of;
    polynomial_set(cx, &p, x);
    polynomial_set(cx, &of, multiple);
    int64_t content = of.constant;
    for (int i = 0; i < of.count; i++)
        content = gcd(content, of.coefs[i]);
    Expr *factor = NULL;
    for (int i = 0; i < p.count; i++) {
        Expr *atoms[MAX_FACTORS];
        Expr *g = index_const(cx, gcd(content, p.coefs[i]));
        for (int j = monomial_atoms(p.terms[i], atoms) - 1; j >= 0 && of.count; j--)
            if (atoms[j]->op == OP_SYMBOL && atoms[j]->lo > 0 &&
                index_exact_div(cx, multiple, index_mul(cx, g, atoms[j])))
                g = index_mul(cx, g, atoms[j]);
        if (is_int(g, 1) || (factor && g->hi <= factor->hi))
            continue;
        Split split = split_by(cx, x, g);
        if (split.reduced && !is_const(split.quotient)) {
            *best = split;
            factor = g;
        }
    }
    return factor;
}

// Taking multiples out must not turn a cheap unsigned division into a signed one.
static Split split_for_division(Context *cx, Expr *x, Expr *divisor) {
    Split split = split_by(cx, x, divisor);
    if (!split.reduced && split.rest->lo < 0 && x->lo >= 0)
        return (Split){index_const(cx, 0), x, false};
    return split;
}

// Under a remainder by a constant, only the residues of the coefficients matter.
static Expr *reduce_coefficients(Context *cx, Expr *x, int64_t divisor) {
    if (x->op != OP_SUM)
        return x;
    int64_t coefs[MAX_TERMS];
    for (int i = 0; i < x->count; i++)
        coefs[i] = x->coefs[i] % divisor;
    Expr *reduced = index_sum(cx, x->value.i, coefs, x->args, x->count);
    return reduced->hi < divisor || divisor <= 16 ? reduced : x;
}

static Expr *find_quotient(Context *cx, Expr *a, Expr *divisor) {
    Split split = split_for_division(cx, a, divisor), inner;
    if (split.reduced)
        return split.quotient;
    Expr *x = split.rest, *factor = find_factor(cx, x, divisor, &inner), *ratio, *result;
    Expr *residue = is_const(divisor) ? reduce_coefficients(cx, x, divisor->value.i) : x;
    if (factor)
        result = index_div(cx, inner.quotient, index_exact_div(cx, divisor, factor));
    else if (x->op == OP_QUOTIENT && x->args[1]->hi < INT64_MAX / divisor->hi)
        result = index_div(cx, x->args[0], index_mul(cx, x->args[1], divisor));
    else if (x->op == OP_MODULO && (ratio = index_exact_div(cx, x->args[1], divisor)))
        result = index_mod(cx, index_div(cx, x->args[0], divisor), ratio);
    else if (residue->lo >= 0 && residue->hi < divisor->lo &&
             (ratio = index_exact_div(cx, index_sub(cx, x, residue), divisor)))
        result = ratio;
    else
        result = node(cx, OP_QUOTIENT, DT_INDEX, x, divisor);
    return index_add(cx, split.quotient, result);
}

// Under a remainder by d, c * (y % e) is c * y wherever d divides c * e.
static Expr *drop_inner_remainders(Context *cx, Expr *x, Expr *divisor) {
    Polynomial p, dropped;
    polynomial_set(cx, &p, x);
    polynomial_clear(&dropped);
    dropped.constant = p.constant;
    for (int i = 0; i < p.count; i++) {
        Expr *term = p.terms[i];
        bool whole = term->op == OP_MODULO &&
                     index_exact_div(cx, index_scale(cx, term->args[1], p.coefs[i]), divisor);
        polynomial_add(cx, &dropped, p.coefs[i], whole ? term->args[0] : term);
    }
    return polynomial_expr(cx, &dropped);
}

static Expr *find_remainder(Context *cx, Expr *a, Expr *divisor) {
    Split split = split_for_division(cx, a, divisor), inner;
    if (split.reduced)
        return split.rest;
    Expr *x = split.rest, *factor = find_factor(cx, x, divisor, &inner);
    if (factor) {
        Expr *digit = index_mod(cx, inner.quotient, index_exact_div(cx, divisor, factor));
        return index_add(cx, index_mul(cx, digit, factor), inner.rest);
    }
    Expr *simpler = drop_inner_remainders(cx, x, divisor);
    if (simpler == x && is_const(divisor))
        simpler = reduce_coefficients(cx, x, divisor->value.i);
    return simpler != x ? index_mod(cx, simpler, divisor)
                        : node(cx, OP_MODULO, DT_INDEX, x, divisor);
}

typedef struct Divisions {
    Map by_divisor[2]; // for quotients and remainders: divisor -> dividend -> result
} Divisions;

// Sums ask for their digits, and schedules for their alignments, again and again.
static Expr *divide(Context *cx, Expr *a, Expr *divisor, bool for_remainder) {
    if (divisor->hi <= 0)
        fail(cx, FAIL_GRAPH, "a size is divided by zero or by a negative number here");
    if (is_int(divisor, 1))
        return for_remainder ? index_const(cx, 0) : a;
    cx->divisions = cx->divisions ? cx->divisions : NEW(cx, Divisions);
    Map *by_divisor = &cx->divisions->by_divisor[for_remainder];
    Map *known = map_get(by_divisor, divisor);
    if (!known)
        map_put(cx, by_divisor, divisor, known = NEW(cx, Map));
    Expr *result = map_get(known, a);
    if (!result) {
        result = (for_remainder ? find_remainder : find_quotient)(cx, a, divisor);
        map_put(cx, known, a, result);
    }
    return result;
}

Expr *index_div(Context *cx, Expr *a, Expr *divisor) {
    return divide(cx, a, divisor, false);
}

Expr *index_mod(Context *cx, Expr *a, Expr *divisor) {
    return divide(cx, a, divisor, true);
}

Expr *index_ceil_div(Context *cx, Expr *a, Expr *divisor) {
    return index_div(cx, index_offset(cx, index_add(cx, a, divisor), -1), divisor);
}

int index_alignment(Context *cx, Expr *a, int limit) {
    while (limit > 1 && !is_int(index_mod(cx, a, index_const(cx, limit)), 0))
        limit /= 2;
    return limit;
}

Expr *index_min(Context *cx, Expr *a, Expr *b) {
    if (is_int(index_less(cx, b, a), 0))
        return a;
    return is_int(index_less(cx, a, b), 0) ? b : node(cx, OP_MIN, DT_INDEX, a, b);
}

Expr *index_max(Context *cx, Expr *a, Expr *b) {
    if (is_int(index_less(cx, a, b), 0))
        return a;
    return is_int(index_less(cx, b, a), 0) ? b : node(cx, OP_MAX, DT_INDEX, a, b);
}

// `difference OP 0`, with the subtracted terms moved to the right, as a person would write it.
static Expr *compare_with_zero(Context *cx, Op op, Expr *difference) {
    Polynomial p, left, right;
    polynomial_set(cx, &p, difference);
    polynomial_clear(&left);
    polynomial_clear(&right);
    for (int i = 0; i < p.count; i++)
        polynomial_add(cx, p.coefs[i] > 0 ? &left : &right,
                       p.coefs[i] > 0 ? p.coefs[i] : -p.coefs[i], p.terms[i]);
    if (left.count)
        right.constant = -p.constant;
    else
        left.constant = p.constant;
    return node(cx, op, DT_BOOL, polynomial_expr(cx, &left), polynomial_expr(cx, &right));
}

Expr *index_less(Context *cx, Expr *a, Expr *b) {
    if (a == b || a->lo >= b->hi || a->hi < b->lo)
        return expr_bool(cx, a != b && a->hi < b->lo);
    if (!is_moderate(a) || !is_moderate(b))
        return node(cx, OP_LT, DT_BOOL, a, b);
    Expr *difference = index_sub(cx, a, b), *zero = index_const(cx, 0);
    if (provably_nonnegative(cx, difference))
        return expr_bool(cx, false);
    if (provably_less(cx, difference, zero))
        return expr_bool(cx, true);
    Split split;
    if (find_factor(cx, difference, zero, &split))
        return index_less(cx, split.quotient, zero);
    return compare_with_zero(cx, OP_LT, difference);
}

Expr *index_equal(Context *cx, Expr *a, Expr *b) {
    if (a == b || (is_const(a) && is_const(b)) || provably_less(cx, a, b) ||
        provably_less(cx, b, a))
        return expr_bool(cx, a == b);
    if (!is_moderate(a) || !is_moderate(b))
        return node(cx, OP_EQ, DT_BOOL, a, b);
    return compare_with_zero(cx, OP_EQ, index_sub(cx, a, b));
}

Expr *index_in_range(Context *cx, Expr *a, Expr *extent) {
    // An index that counts from the end if negative has the same test as its check.
    Expr *given = a->op == OP_SELECT && a->args[2]->op == OP_CHECKED ? a->args[2] : NULL;
    if (given && a->args[0] == index_less(cx, given, index_const(cx, 0)) &&
        a->args[1] == index_add(cx, given, extent))
        return expr_binary(
            cx, OP_AND, expr_unary(cx, OP_NOT, index_less(cx, given, index_scale(cx, extent, -1))),
            index_less(cx, given, extent));
    return expr_binary(cx, OP_AND, index_less(cx, index_const(cx, -1), a),
                       index_less(cx, a, extent));
}

Expr *index_within(Context *cx, Expr *a, Expr *extent) {
    if (provably_nonnegative(cx, a) && provably_less(cx, a, extent))
        return a;
    // Keeping the low part outside is what lets a guarded read be a vector read.
    Split split;
    Expr *factor = extent->lo > 0 ? find_factor(cx, a, extent, &split) : NULL;
    if (!factor)
        return node(cx, OP_WITHIN, DT_INDEX, a, extent);
    Expr *high = index_within(cx, split.quotient, index_exact_div(cx, extent, factor));
    return index_add(cx, index_mul(cx, high, factor), split.rest);
}

Expr *index_checked(Context *cx, Expr *a, Expr *least, Expr *limit, int graph_node) {
    if (is_int(index_less(cx, a, least), 0) && provably_less(cx, a, limit))
        return a;
    return expr_intern(cx, (Expr){.op = OP_CHECKED,
                                  .dtype = DT_INDEX,
                                  .detail = graph_node,
                                  .count = 3,
                                  .args = (Expr *[]){a, least, limit}});
}
