// Complex values, which no pass after lowering needs to know of: they are made of floats and bits.
#pragma once

#include "ir/expr.h"

Expr *complex_of(Context *cx, Expr *real, Expr *imaginary);
Expr *real_part(Context *cx, Expr *z);
Expr *imaginary_part(Context *cx, Expr *z);
// A table op of one or two complex operands; NULL where it is not defined on them.
Expr *apply_to_complex(Context *cx, Op op, Expr *x, Expr *y);
