// Reads the formulas in which the op table states pointwise ops.
#include "passes/lower/call.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

typedef struct {
    const Call *call;
    const char *at;
    Expr *const *operands;
    DType dtype;
} Formula;

static Expr *apply_named(Context *cx, const char *name, Expr **args) {
    if (!strcmp(name, "where"))
        return expr_select(cx, args[0], args[1], args[2]);
    if (!strcmp(name, "gt") || !strcmp(name, "ge"))
        return expr_binary(cx, name[1] == 't' ? OP_LT : OP_LE, args[1], args[0]);
    Op op = OP_RANDOM + 1;
    while (op < OP_COUNT && strcmp(op_info(op)->name, name) != 0)
        op++;
    INVARIANT(cx, op < OP_COUNT);
    return expr_apply(cx, op, args);
}

static Expr *read_term(Formula *formula) {
    const Call *call = formula->call;
    Context *cx = call->cx;
    formula->at += strspn(formula->at, " ");
    size_t length = strcspn(formula->at, "(,) ");
    const char *word = arena_string(cx, formula->at, length);
    formula->at += length;
    if (*formula->at == '(') {
        Expr *args[3] = {0};
        for (int count = 0; *formula->at++ != ')'; count++) {
            INVARIANT(cx, count < COUNT_OF(args));
            args[count] = read_term(formula);
        }
        return apply_named(cx, word, args);
    }
    if (!strcmp(word, "inf") || !strcmp(word, "nan"))
        return expr_real(cx, formula->dtype, *word == 'i' ? INFINITY : NAN);
    if (!isalpha((unsigned char)*word))
        return expr_real(cx, formula->dtype, float_from_text(word));
    int at = 0;
    while (at < call->count && strcmp(call->formals[at].name, word) != 0)
        at++;
    INVARIANT(cx, at < call->count && formula->operands[at]);
    return formula->operands[at];
}

Expr *formula_evaluate(const Call *call, const char *formula, Expr *const *operands, DType dtype) {
    const char *for_integers = strchr(formula, '|');
    formula = for_integers && !is_float(dtype) ? for_integers + 1 : formula;
    return read_term(&(Formula){call, formula, operands, dtype});
}
