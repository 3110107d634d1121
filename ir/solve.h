// Finds values of the size symbols at which some sizes come out as they were observed.
#pragma once

#include "ir/expr.h"

typedef struct {
    const Expr *size;
    int64_t value;
} Equation;
typedef VEC(Equation) Equations;

typedef struct {
    int count;
    int64_t *values; // of an unknown symbol: the one to take if it fits, or zero
    bool *known;
} Solution;

// Settles each symbol that the equations determine, and each that is the last unknown of one. Where
// several values fit them all, it takes the least. Where none does, it takes one that comes close,
// so the caller must still check the equations.
void solve_equations(Context *cx, Equations equations, Solution solution);
