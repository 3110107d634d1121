// An external step calls a function of the host: a collective or a custom op. It is the call of a
// routine whose row is its own. A tensor that it changes in place is both an input and an output.
#pragma once

#include "ir/routine.h"

// In the order of fxcc_argument_kind. Bundles store these numbers.
typedef enum {
    ARGUMENT_NONE,
    ARGUMENT_TENSOR,
    ARGUMENT_NUMBER,
    ARGUMENT_STRING,
    ARGUMENT_DTYPE,
    ARGUMENT_LIST,
} ArgumentKind;

typedef VEC(Argument) ArgumentList;

struct Argument {
    ArgumentKind kind;
    const char *name; // empty where it is given by position
    bool is_written;  // a tensor is an output, or else an input,
    int slot;         // with this number among those
    Expr *number;
    const char *string;
    DType dtype;
    ArgumentList items;
};

// A call whose operands are absent and whose lists of arguments and results are empty.
Routine *external_new(Context *cx, const char *name, int inputs, int outputs, int node);
const View *argument_view(const Routine *call, const Argument *tensor);
// "(x, eps=1e-06)"
const char *arguments_text(Context *cx, const Routine *call, ArgumentList arguments);
