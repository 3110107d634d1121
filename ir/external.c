// Calls of the host's functions.
#include "ir/external.h"

#include "ir/plan.h"

Routine *external_new(Context *cx, const char *name, int inputs, int outputs, int node) {
    OperandRow *operands = NEW_ARRAY(cx, OperandRow, inputs + outputs);
    for (int slot = 0; slot < inputs + outputs; slot++)
        operands[slot] = (OperandRow){"", MAX_RANK, .is_output = slot >= inputs};
    RoutineRow row = {ROUTINE_EXTERNAL, name, inputs + outputs, .operands = operands};
    Routine *call = routine_new(cx, CLONE(cx, row), node);
    call->arguments = NEW(cx, Argument);
    call->results = NEW(cx, Argument);
    *call->arguments = *call->results = (Argument){ARGUMENT_LIST, ""};
    return call;
}

const View *argument_view(const Routine *call, const Argument *tensor) {
    return &call->operands[tensor->slot + (tensor->is_written ? input_count(call->row) : 0)];
}

static const char *argument_text(Context *cx, const Routine *call, const Argument *argument) {
    switch (argument->kind) {
    case ARGUMENT_TENSOR: return argument_view(call, argument)->buffer->name;
    case ARGUMENT_NUMBER: return expr_text(cx, argument->number);
    case ARGUMENT_STRING: return term_text(cx, &(Term){TERM_STRING, .text = argument->string});
    case ARGUMENT_DTYPE: return dtype_name(argument->dtype);
    case ARGUMENT_LIST: return arguments_text(cx, call, argument->items);
    default: return "None";
    }
}

const char *arguments_text(Context *cx, const Routine *call, ArgumentList arguments) {
    Text text = {0};
    EACH (argument, arguments)
        text_printf(cx, &text, "%s%s%s%s", text.length ? ", " : "", argument->name,
                    *argument->name ? "=" : "", argument_text(cx, call, argument));
    return format(cx, "(%s)", text_string(&text));
}
