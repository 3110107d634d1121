// An index being taken apart or put together. Private to ir/index.c and ir/divide.c.
#pragma once

#include "ir/index.h"

enum { MAX_TERMS = 64, MAX_FACTORS = 16 };

typedef struct {
    int count;
    int64_t constant;
    int64_t coefs[MAX_TERMS];
    Expr *terms[MAX_TERMS];
} Polynomial;

static inline void polynomial_clear(Polynomial *p) {
    p->count = 0;
    p->constant = 0;
}

void polynomial_set(Context *cx, Polynomial *p, Expr *e);
// Adds coef * e.
void polynomial_add(Context *cx, Polynomial *p, int64_t coef, Expr *e);
Expr *polynomial_expr(Context *cx, Polynomial *p);

// A monomial is the constant 1, an atom, or a product of atoms.
Expr *monomial(Context *cx, Expr **atoms, int count);
int monomial_atoms(Expr *term, Expr **atoms);
// NULL where `divisor` has an atom that `term` lacks.
Expr *monomial_div(Context *cx, Expr *term, Expr *divisor);
