// Finds `def forward`, and for a repro file `load_args` and the stated sizes, among whatever else
// the text holds, and builds the graph from their statements.
#include "grammar/read.h"

#include "grammar/syntax.h"
#include "ir/map.h"

#include <ctype.h>
#include <string.h>

enum { MAX_TEXT_BYTES = 256 << 20 };

typedef struct {
    const char *at;
    int line;
} Cursor;

typedef struct {
    Context *cx;
    Graph *graph;
    Map stated; // name -> Term
} Reader;

static _Noreturn void reject(Context *cx, Location at, const char *message) {
    cx->at = at;
    fail(cx, FAIL_GRAPH, "%s", message);
}

static const char *skip_blanks(const char *at) {
    return at + strspn(at, " \t\r\f");
}

static bool starts_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

static void skip_line(Cursor *cursor) {
    cursor->at += strcspn(cursor->at, "\n");
    cursor->at += *cursor->at == '\n';
    cursor->line++;
}

static void skip_empty_lines(Cursor *cursor) {
    while (*cursor->at && strchr("#\n", *skip_blanks(cursor->at)))
        skip_line(cursor);
}

// A logical line runs on while a bracket is open.
static StatementList next_statements(Context *cx, Cursor *cursor) {
    const char *start = cursor->at, *at = start;
    Location location = {cursor->line, 1};
    for (int depth = 0; *at && (*at != '\n' || depth > 0); at++) {
        if (*at == '#') {
            at += strcspn(at, "\n") - 1;
        } else if (*at == '"' || *at == '\'') {
            char quote = *at;
            while (at[1] && at[1] != '\n' && *++at != quote)
                at += *at == '\\' && at[1] && at[1] != '\n';
        } else {
            depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
            cursor->line += *at == '\n';
        }
    }
    cursor->at = at;
    skip_line(cursor);
    return parse_statements(cx, start, (size_t)(at - start), location);
}

// "f32[4, 8][8, 1]cuda:0" or "Sym(s0)", quoted or not. Anything else says nothing that fxcc uses.
static Type read_type(Context *cx, Term *term) {
    if (term && term->kind == TERM_STRING) {
        size_t length = strlen(term->text);
        while (length && !strchr("])", term->text[length - 1]))
            length--;
        Location inside = {term->at.line, term->at.column + 1};
        term = length ? parse_statements(cx, term->text, length, inside).items[0]->value : NULL;
    }
    if (term && term->kind == TERM_CALL && !strcmp(term->text, "Sym") && term->items.count == 1)
        return (Type){.kind = TYPE_NUMBER, .number = term->items.items[0]};
    if (!term || term->kind != TERM_INDEX)
        return (Type){0};
    Type type = {.kind = TYPE_TENSOR, .has_strides = term->items.items[0]->kind == TERM_INDEX};
    Term *sized = type.has_strides ? term->items.items[0] : term, *base = sized->items.items[0];
    if (base->kind != TERM_NAME || !dtype_from_name(base->text, &type.dtype)) {
        cx->at = base->at;
        fail(cx, FAIL_UNSUPPORTED,
             "the type '%s' is not supported; use b8, u8, i8 to i64, f16, bf16, f32, f64, "
             "f8e4m3fn, f8e5m2 or c64",
             term_text(cx, base));
    }
    type.sizes = (TermList){sized->items.items + 1, sized->items.count - 1, 0};
    if (type.has_strides)
        type.strides = (TermList){term->items.items + 1, term->items.count - 1, 0};
    return type;
}

// torch.ops.aten.sum.dim_IntList is `sum`; other namespaces stay: `prims.iota`.
static void shorten_op_names(Context *cx, Term *term) {
    EACH (item, term->items)
        shorten_op_names(cx, *item);
    if (term->kind != TERM_CALL)
        return;
    bool qualified = starts_with(term->text, "torch.ops.");
    const char *name = term->text + (qualified ? strlen("torch.ops.") : 0);
    const char *dot = strchr(name, '.');
    if (!dot || !(qualified || starts_with(name, "aten.") || starts_with(name, "prims.")))
        return;
    const char *end = dot + 1 + strcspn(dot + 1, ".");
    name = starts_with(name, "aten.") ? dot + 1 : name;
    term->text = arena_string(cx, name, (size_t)(end - name));
}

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

static void add_node(Reader *reader, const Statement *statement) {
    Context *cx = reader->cx;
    if (!statement->value || statement->value->kind == TERM_NONE)
        return;
    shorten_op_names(cx, statement->value);
    const char *name =
        statement->name ? statement->name : format(cx, "_line_%d", statement->at.line);
    PUSH(cx, reader->graph->nodes,
         (Node){name, statement->at, read_type(cx, statement->annotation),
                mend_negative_base(cx, statement->value)});
}

static void add_parameter(Reader *reader, const Statement *declared) {
    Context *cx = reader->cx;
    Parameter parameter = {
        .name = declared->name, .at = declared->at, .type = read_type(cx, declared->annotation)};
    const Term *place = declared->value;
    if (place && place->kind == TERM_CALL && !strcmp(place->text, "storage")) {
        const Term *number = place->items.count == 2 ? place->items.items[0] : NULL;
        if (!number || number->kind != TERM_INT || number->value.i < 1 ||
            number->value.i > INT32_MAX)
            reject(cx, place->at, "expected storage(NUMBER, OFFSET), with a number from 1");
        parameter.storage = (int)number->value.i;
        parameter.offset = place->items.items[1];
    }
    PUSH(cx, reader->graph->parameters, parameter);
}

static void read_forward(Reader *reader, Cursor *cursor) {
    Context *cx = reader->cx;
    Statement *head = next_statements(cx, cursor).items[0];
    EACH (declared, head->parameters)
        if (declared != head->parameters.items || strcmp((*declared)->name, "self") != 0)
            add_parameter(reader, *declared);
    while (!reader->graph->result) {
        skip_empty_lines(cursor);
        if (!*cursor->at)
            reject(cx, head->at, "this function has no `return`; is the end of the graph cut off?");
        StatementList statements = next_statements(cx, cursor);
        EACH (it, statements) {
            if ((*it)->kind == STATEMENT_DEF)
                reject(cx, (*it)->at,
                       "a new function starts before `forward` returns; add the `return`");
            if ((*it)->kind != STATEMENT_RETURN) {
                add_node(reader, *it);
                continue;
            }
            reader->graph->result = (*it)->value;
            shorten_op_names(cx, (*it)->value);
        }
    }
}

static Term *argument(const Term *call, int position, const char *keyword) {
    for (int i = 0; i < call->items.count; i++) {
        Term *item = call->items.items[i];
        if (item->keyword ? !strcmp(item->keyword, keyword) : i == position)
            return item->kind == TERM_NONE ? NULL : item;
    }
    return NULL;
}

// reader.tensor(buf0, shape, stride, dtype=..., storage_offset=...)
static void load_tensor(Reader *reader, Parameter *parameter, const Term *call, Map *storages) {
    Context *cx = reader->cx;
    const Term *storage = argument(call, 0, "storage"), *shape = argument(call, 1, "shape");
    const Term *stride = argument(call, 2, "stride"), *dtype = argument(call, -1, "dtype");
    if (!storage || storage->kind != TERM_NAME || !shape || shape->kind != TERM_LIST ||
        (stride && stride->kind != TERM_LIST))
        reject(cx, call->at, "expected reader.tensor(STORAGE, (SIZES...), (STRIDES...))");
    parameter->type =
        (Type){.kind = TYPE_TENSOR, .dtype = DT_F32, .sizes = shape->items, .has_strides = stride};
    if (stride)
        parameter->type.strides = stride->items;
    if (dtype && (dtype->kind != TERM_NAME || !starts_with(dtype->text, "torch.") ||
                  !dtype_from_name(dtype->text + strlen("torch."), &parameter->type.dtype))) {
        cx->at = dtype->at;
        fail(cx, FAIL_UNSUPPORTED, "the dtype %s is not supported", term_text(cx, dtype));
    }
    parameter->offset = argument(call, -1, "storage_offset");
    if (parameter->offset)
        parameter->offset->keyword = NULL;
    Parameter *first = names_get(storages, storage->text);
    if (!first)
        names_put(cx, storages, storage->text, parameter);
    if (first || parameter->offset) {
        first = first ? first : parameter;
        first->storage = parameter->storage = (int)(first - reader->graph->parameters.items) + 1;
    }
}

// reader.symint(4), or reader.symint(4, expr='s77')
static void load_integer(Reader *reader, Parameter *parameter, const Term *call) {
    Context *cx = reader->cx;
    Term *value = argument(call, 0, "val"), *expr = argument(call, -1, "expr");
    Term *number = term_new(cx, TERM_NAME, parameter->at, parameter->name);
    if (expr && expr->kind == TERM_STRING)
        number = parse_statements(cx, expr->text, strlen(expr->text), expr->at).items[0]->value;
    else if (value && value->kind != TERM_INT)
        number = value;
    if (!number)
        reject(cx, call->at, "expected a size expression in expr='...'");
    parameter->type = (Type){.kind = TYPE_NUMBER, .number = number};
    if (number->kind == TERM_NAME && value && value->kind == TERM_INT)
        names_put(cx, &reader->stated, number->text, value);
}

static void read_load_args(Reader *reader, Cursor cursor) {
    Context *cx = reader->cx;
    Map storages = {0};
    int position = 0;
    for (skip_line(&cursor), skip_empty_lines(&cursor); *cursor.at == ' ' || *cursor.at == '\t';
         skip_empty_lines(&cursor)) {
        const Term *call = next_statements(cx, &cursor).items[0]->value;
        bool is_tensor = call && call->kind == TERM_CALL && !strcmp(call->text, "reader.tensor");
        if (!is_tensor &&
            !(call && call->kind == TERM_CALL && !strcmp(call->text, "reader.symint")))
            continue;
        if (position == reader->graph->parameters.count)
            reject(cx, call->at,
                   "load_args makes more inputs than `forward` takes; remove this one");
        Parameter *parameter = &reader->graph->parameters.items[position++];
        if (is_tensor)
            load_tensor(reader, parameter, call, &storages);
        else
            load_integer(reader, parameter, call);
    }
}

// `s36 = 3`
static bool states_a_size(const char *line) {
    const char *at = line;
    while (isalnum((unsigned char)*at) || *at == '_')
        at++;
    if (at == line || isdigit((unsigned char)*line) || *skip_blanks(at) != '=')
        return false;
    at = skip_blanks(skip_blanks(at) + 1);
    at += *at == '-';
    size_t digits = strspn(at, "0123456789");
    return digits && strchr("#\n", *skip_blanks(at + digits));
}

static void collect_symbols(Reader *reader, const Term *term) {
    EACH (item, term->items)
        collect_symbols(reader, *item);
    if (term->kind != TERM_NAME || graph_find_symbol(reader->graph, term->text) >= 0)
        return;
    const Term *stated = names_get(&reader->stated, term->text);
    PUSH(reader->cx, reader->graph->symbols,
         (GraphSymbol){term->text, term->at, stated, stated ? stated->value.i : 0});
}

static void finish_parameter(Reader *reader, const Parameter *parameter) {
    Context *cx = reader->cx;
    const Type *type = &parameter->type;
    if (type->kind == TYPE_UNKNOWN)
        reject(cx, parameter->at,
               format(cx, "the input '%s' has no type; annotate it, as in `%s: \"f32[4, 8]\"`",
                      parameter->name, parameter->name));
    if (type->sizes.count > MAX_RANK)
        reject(cx, parameter->at,
               format(cx, "the input '%s' has over %d dimensions; flatten some", parameter->name,
                      MAX_RANK));
    if (type->has_strides && type->strides.count != type->sizes.count)
        reject(cx, parameter->at,
               format(cx, "the input '%s' has %d sizes but %d strides; give one for each",
                      parameter->name, type->sizes.count, type->strides.count));
    EACH (size, type->sizes)
        collect_symbols(reader, *size);
    EACH (stride, type->strides)
        collect_symbols(reader, *stride);
    if (type->number)
        collect_symbols(reader, type->number);
    if (parameter->offset)
        collect_symbols(reader, parameter->offset);
}

Graph *read_graph(Context *cx, const char *name, const char *text, size_t length) {
    if (length > MAX_TEXT_BYTES)
        fail(cx, FAIL_GRAPH, "%s is over %d MB, which is too large for a graph", name,
             MAX_TEXT_BYTES >> 20);
    if (memchr(text, '\0', length))
        fail(cx, FAIL_GRAPH, "%s is a binary file; fxcc reads the text that PyTorch prints", name);
    Reader reader = {.cx = cx, .graph = NEW(cx, Graph)};
    cx->source = reader.graph->source =
        (Source){format(cx, "%s", name), arena_string(cx, text, length)};
    Cursor cursor = {cx->source.text, 1}, load_args = {0};
    while (*cursor.at) {
        const char *line = skip_blanks(cursor.at);
        if (!reader.graph->result && starts_with(line, "def forward(")) {
            read_forward(&reader, &cursor);
        } else if (!reader.graph->result && states_a_size(cursor.at)) {
            const Statement *stated = next_statements(cx, &cursor).items[0];
            if (stated->name)
                names_put(cx, &reader.stated, stated->name, stated->value);
        } else {
            load_args = starts_with(line, "def load_args(") ? cursor : load_args;
            skip_line(&cursor);
        }
    }
    if (!reader.graph->result)
        reject(cx, (Location){1, 1},
               "found no `def forward(...)`; give fxcc a graph as PyTorch prints it");
    if (load_args.at)
        read_load_args(&reader, load_args);
    EACH (parameter, reader.graph->parameters)
        finish_parameter(&reader, parameter);
    graph_name_results(cx, reader.graph);
    cx->at = (Location){0};
    return reader.graph;
}
