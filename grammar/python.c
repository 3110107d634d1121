// The Python form: `def forward`, a node on each line, and a `return`. Indentation is ignored.
#include "grammar/reader.h"

#include <errno.h>
#include <stdlib.h>

typedef struct {
    Reader *reader;
    Map declared;  // name -> the Statement that annotates it without a value
    bool is_boxed; // its inputs come out of one list
} Function;

// The printer pastes operands into a template, so in a node `-2 ** x` is (-2) ** x.
static Term *mend_negative_base(Context *cx, Term *term) {
    if (term->kind != TERM_OPERATOR || term->items.count != 1 || strcmp(term->text, "-") != 0)
        return term;
    Term *power = term->items.items[0];
    if (power->kind != TERM_OPERATOR || strcmp(power->text, "**") != 0)
        return term;
    Term *base = power->items.items[0];
    if ((base->kind != TERM_INT && base->kind != TERM_FLOAT) ||
        base->at.column != term->at.column + 1)
        return term;
    term_operator(cx, term->at, "-", base, NULL);
    return power;
}

static void declare_parameter(Reader *reader, const Statement *declared) {
    Context *cx = reader->cx;
    add_parameter(reader, declared->name, declared->at, read_type(cx, declared->annotation));
    const Term *place = declared->value;
    if (!term_calls(place, "storage"))
        return;
    const Term *number = place->items.count == 2 ? place->items.items[0] : NULL;
    if (!number || number->kind != TERM_INT || number->value.i < 1 || number->value.i > INT32_MAX)
        fail_at(cx, place->at, FAIL_GRAPH,
                "expected storage(NUMBER, OFFSET), with a number from 1");
    Parameter *parameter = &reader->graph->parameters.items[reader->graph->parameters.count - 1];
    parameter->storage = (int)number->value.i;
    parameter->offset = place->items.items[1];
}

// A joint graph takes containers, and names its real inputs as it flattens them.
static void flatten_inputs(Function *function, const Statement *statement) {
    Reader *reader = function->reader;
    Map outer = {0};
    EACH (parameter, reader->graph->parameters)
        names_put(reader->cx, &outer, parameter->name,
                  arena_copy(reader->cx, &parameter->type, 1, sizeof(Type)));
    reader->graph->parameters.count = 0;
    EACH (target, statement->parameters) {
        const Statement *declared = names_get(&function->declared, (*target)->name);
        const Type *type = names_get(&outer, (*target)->name);
        if (declared || !type)
            declare_parameter(reader, declared ? declared : *target);
        else
            add_parameter(reader, (*target)->name, (*target)->at, *type);
    }
}

static void unpack(Function *function, const Statement *statement) {
    Reader *reader = function->reader;
    Context *cx = reader->cx;
    if (term_calls(statement->value, "fx_pytree.tree_flatten_spec")) {
        flatten_inputs(function, statement);
        return;
    }
    const char *whole = format(cx, "_line_%d", statement->at.line);
    add_node(reader, whole, statement->at, (Type){0}, statement->value);
    for (int i = 0; i < statement->parameters.count; i++) {
        Location at = statement->parameters.items[i]->at;
        add_node(reader, statement->parameters.items[i]->name, at, (Type){0},
                 TERM(cx, TERM_INDEX, at, NULL, term_new(cx, TERM_NAME, at, whole),
                      term_int(cx, at, i)));
    }
}

static bool does_nothing(const Statement *statement) {
    const Term *value = statement->value;
    return value->kind == TERM_NONE || term_calls(value, "self._guards_fn") ||
           term_calls(value, "args_list.clear") ||
           (!statement->name && (value->kind == TERM_STRING ||
                                 (value->kind == TERM_NAME && !strcmp(value->text, "pass"))));
}

static void read_statement(Function *function, const Statement *statement) {
    Reader *reader = function->reader;
    Context *cx = reader->cx;
    Term *value = statement->value;
    if (statement->kind == STATEMENT_DEF) {
        fail_at(cx, statement->at, FAIL_GRAPH,
                "a new function starts before `forward` returns; add the `return`");
    } else if (statement->kind == STATEMENT_RETURN) {
        bool is_packed = term_calls(value, "pytree.tree_unflatten") && value->items.count;
        reader->graph->result = is_packed ? value->items.items[0] : value;
    } else if (statement->kind == STATEMENT_UNPACK) {
        unpack(function, statement);
    } else if (!value) {
        names_put(cx, &function->declared, statement->name, statement);
    } else if (term_calls(value, "iter")) {
        function->is_boxed = true;
        reader->graph->parameters.count = 0;
    } else if (function->is_boxed && statement->name && term_calls(value, "next")) {
        declare_parameter(reader, statement);
    } else if (!does_nothing(statement)) {
        add_node(
            reader, statement->name ? statement->name : format(cx, "_line_%d", statement->at.line),
            statement->at, read_type(cx, statement->annotation), mend_negative_base(cx, value));
    }
}

// `s36 = 3`
static bool states_a_size(const char *line, int64_t *value) {
    size_t length = name_length(line, true);
    const char *at = skip_blanks(line + length);
    if (!length || *at != '=')
        return false;
    at = skip_blanks(at + 1);
    if (!strspn(at + (*at == '-'), "0123456789"))
        return false;
    char *end;
    errno = 0;
    *value = strtoll(at, &end, 10);
    return !errno && strchr("#\n", *skip_blanks(end));
}

// Deeper lines belong to other code, such as a Triton kernel.
static void read_stated_sizes(Reader *reader) {
    Context *cx = reader->cx;
    for (Cursor cursor = reader->before; *cursor.at; skip_line(&cursor)) {
        const char *line = skip_blanks(cursor.at);
        Location at = location_in(cursor, line);
        int64_t value;
        if (at.column <= reader->listed->at.column && states_a_size(line, &value))
            names_put(cx, &reader->stated, arena_string(cx, line, name_length(line, true)),
                      term_int(cx, at, value));
    }
}

Cursor read_python(Reader *reader) {
    Context *cx = reader->cx;
    Function function = {reader};
    Cursor cursor = reader->body;
    read_stated_sizes(reader);
    const Statement *head = next_statements(cx, &cursor).items[0];
    EACH (declared, head->parameters)
        if (declared != head->parameters.items || strcmp((*declared)->name, "self") != 0)
            declare_parameter(reader, *declared);
    while (!reader->graph->result) {
        skip_empty_lines(&cursor);
        if (!*cursor.at || starts_with(skip_blanks(cursor.at), "```"))
            fail_at(cx, head->at, FAIL_GRAPH,
                    "this function has no `return`; is the end of the graph cut off?");
        StatementList statements = next_statements(cx, &cursor);
        for (int i = 0; i < statements.count && !reader->graph->result; i++)
            read_statement(&function, statements.items[i]);
    }
    return cursor;
}
