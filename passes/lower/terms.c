// Gives the terms of a graph their values: literals, names, operators and calls.
#include "passes/lower/external.h"

#include <string.h>

Value list_value(Context *cx, const Value *items, int count) {
    return (Value){.kind = VALUE_LIST,
                   .items = {arena_copy(cx, items, (size_t)count, sizeof(Value)), count, count}};
}

Value ints_value(Context *cx, Expr *const *items, int count) {
    Value list = {.kind = VALUE_LIST};
    for (int i = 0; i < count; i++)
        PUSH(cx, list.items, number_value(items[i]));
    return list;
}

const char *value_text(Context *cx, Value value) {
    switch (value.kind) {
    case VALUE_TENSOR: return format(cx, "a tensor %s", tensor_text(cx, value.tensor));
    case VALUE_NUMBER: return format(cx, "the number %s", expr_text(cx, value.number));
    case VALUE_LIST: return format(cx, "this list of %d", value.items.count);
    case VALUE_DTYPE: return format(cx, "the dtype %s", dtype_name(value.dtype));
    case VALUE_WORD: return format(cx, "'%s'", value.word);
    default: return "None";
    }
}

static Value name_value(Lowering *lowering, const Term *term) {
    Context *cx = lowering->cx;
    const Value *known = names_get(&lowering->values, term->text);
    if (known)
        return *known;
    int symbol = graph_find_symbol(lowering->plan->graph, term->text);
    if (symbol >= 0)
        return number_value(index_symbol(cx, symbol));
    Value value = {.kind = VALUE_DTYPE};
    if (strncmp(term->text, "torch.", strlen("torch.")) != 0)
        fail(cx, FAIL_GRAPH,
             "'%s' is not defined; define it on an earlier line, or add it to the inputs",
             term->text);
    const char *word = term->text + strlen("torch.");
    return dtype_from_name(word, &value.dtype) ? value : (Value){.kind = VALUE_WORD, .word = word};
}

static Value operator_value(Lowering *lowering, const Term *term, ValueList operands) {
    static const struct {
        const char *text, *name;
        Op op;
        bool swapped;
    } operators[] = {
        {"+", "add", OP_ADD, false},
        {"-", "sub", OP_SUB, false},
        {"*", "mul", OP_MUL, false},
        {"/", "div", OP_DIV, false},
        {"//", "floor_divide", OP_FLOOR_DIV, false},
        {"%", "remainder", OP_REMAINDER, false},
        {"**", "pow", OP_POW, false},
        {"==", "eq", OP_EQ, false},
        {"!=", "ne", OP_NE, false},
        {"<", "lt", OP_LT, false},
        {"<=", "le", OP_LE, false},
        {">", "gt", OP_LT, true},
        {">=", "ge", OP_LE, true},
        {"&", "bitwise_and", OP_AND, false},
        {"|", "bitwise_or", OP_OR, false},
        {"^", "bitwise_xor", OP_XOR, false},
    };
    Context *cx = lowering->cx;
    Value a = operands.items[0], b = operands.items[operands.count - 1];
    if (operands.count == 1 && !strcmp(term->text, "-"))
        return a.number ? number_value(apply_to_numbers(cx, OP_MUL, a.number, index_const(cx, -1)))
                        : CALL(lowering, "neg", a);
    if (a.number && b.number && (!strcmp(term->text, "<<") || !strcmp(term->text, ">>"))) {
        Expr *power = apply_to_numbers(cx, OP_POW, index_const(cx, 2), b.number);
        return number_value(
            apply_to_numbers(cx, *term->text == '<' ? OP_MUL : OP_FLOOR_DIV, a.number, power));
    }
    for (int i = 0; i < COUNT_OF(operators) && operands.count == 2; i++) {
        if (strcmp(operators[i].text, term->text) != 0)
            continue;
        if (!a.number || !b.number)
            return call_op(lowering, operators[i].name, operands);
        bool swapped = operators[i].swapped;
        return number_value(apply_to_numbers(cx, operators[i].op, swapped ? b.number : a.number,
                                             swapped ? a.number : b.number));
    }
    fail(cx, FAIL_UNSUPPORTED, "the operator '%s' is not supported here; call the ATen op instead",
         term->text);
}

static Value item_value(Context *cx, ValueList parts) {
    Value list = parts.items[0];
    Expr *index = parts.count == 2 ? parts.items[1].number : NULL;
    EACH (item, list.items)
        if (item->keyword && parts.count == 2 && parts.items[1].word &&
            !strcmp(item->keyword, parts.items[1].word))
            return *item;
    if (list.kind != VALUE_LIST || !index || is_float(index->dtype))
        fail(cx, FAIL_GRAPH,
             "only a list can be indexed, and by one integer, but this is %s; use `select` or "
             "`slice` on a tensor",
             value_text(cx, list));
    int64_t at = decide_value(cx, expr_cast(cx, DT_INDEX, index));
    if (at < -list.items.count || at >= list.items.count)
        fail(cx, FAIL_GRAPH, "item %lld is out of range: there are %d", (long long)at,
             list.items.count);
    return list.items.items[at < 0 ? at + list.items.count : at];
}

// `x.size(0)` is `size(x, 0)`.
static Value call_value(Lowering *lowering, const Term *term, ValueList args) {
    Context *cx = lowering->cx;
    if (is_external(lowering, term))
        return lower_external(lowering, term, args);
    const char *name = term->text, *dot = term->spelling ? NULL : strchr(name, '.');
    const Value *receiver =
        dot ? names_get(&lowering->values, arena_string(cx, name, (size_t)(dot - name))) : NULL;
    if (receiver) {
        ValueList all = {0};
        PUSH(cx, all, *receiver);
        EACH (value, args)
            PUSH(cx, all, *value);
        args = all;
        name = dot + 1;
    }
    Expr *number = apply_number_function(cx, name, args);
    if (number)
        return number_value(number);
    if (!op_is_known(lowering, name) && is_number_function(name))
        fail(cx, FAIL_GRAPH, "these arguments do not fit '%s', which is a function of numbers",
             name);
    if (!op_is_known(lowering, name))
        fail(cx, FAIL_UNSUPPORTED, "the op '%s' is not supported", name);
    return call_op(lowering, name, args);
}

bool names_device(const Term *term) {
    return term->kind == TERM_CALL &&
           (!strcmp(term->text, "device") || !strcmp(term->text, "torch.device"));
}

// Lists of named lists could double on every line, and no op takes them.
static Value list_of(Context *cx, const Term *term, ValueList parts) {
    for (int i = 0; i < parts.count; i++)
        EACH (inner, parts.items[i].items)
            if (inner->kind == VALUE_LIST && term->items.items[i]->kind != TERM_LIST)
                fail_at(cx, term->items.items[i]->at, FAIL_UNSUPPORTED,
                        "this list of lists cannot go into another; list its items instead");
    return (Value){.kind = VALUE_LIST, .items = parts};
}

static Value evaluate_bare(Lowering *lowering, const Term *term) {
    Context *cx = lowering->cx;
    if (names_device(term))
        return (Value){.kind = VALUE_WORD, .word = "device"};
    Value controlled;
    if (evaluate_control(lowering, term, &controlled))
        return controlled;
    ValueList parts = {0};
    EACH (item, term->items) {
        Value part = evaluate_term(lowering, *item);
        PUSH(cx, parts, part);
    }
    cx->at = term->at;
    switch (term->kind) {
    case TERM_INT: return number_value(index_const(cx, term->value.i));
    case TERM_FLOAT: return number_value(expr_const(cx, DT_F64, term->value));
    case TERM_BOOL: return number_value(expr_bool(cx, term->value.i));
    case TERM_STRING: return (Value){.kind = VALUE_WORD, .word = term->text};
    case TERM_NAME: return name_value(lowering, term);
    case TERM_LIST: return list_of(cx, term, parts);
    case TERM_CALL: return call_value(lowering, term, parts);
    case TERM_INDEX: return item_value(cx, parts);
    case TERM_OPERATOR: return operator_value(lowering, term, parts);
    default: return (Value){0};
    }
}

Value evaluate_term(Lowering *lowering, const Term *term) {
    Value value = evaluate_bare(lowering, term);
    if (value.number)
        require_small(lowering->cx, value.number);
    value.keyword = term->keyword ? term->keyword : term->key;
    value.at = term->at;
    return value;
}
