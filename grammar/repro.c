// A repro file describes its inputs apart from `forward`, in order: in `load_args`, or up to
// PyTorch 2.0 in a list `args`.
#include "grammar/reader.h"

#include <stdlib.h>

typedef struct {
    Reader *reader;
    int count;    // of the inputs described so far
    Map storages; // name -> the first Parameter on it
} Loader;

static Parameter *next_parameter(Loader *loader, Location at) {
    Graph *graph = loader->reader->graph;
    if (loader->count == graph->parameters.count)
        fail_at(loader->reader->cx, at, FAIL_GRAPH,
                "the file makes more inputs than `forward` takes; remove this one");
    return &graph->parameters.items[loader->count++];
}

static Type tensor_type(Context *cx, Location at, const Term *shape, const Term *stride,
                        const Term *dtype) {
    if (!shape || shape->kind != TERM_LIST || (stride && stride->kind != TERM_LIST))
        fail_at(cx, at, FAIL_GRAPH, "expected a tuple of sizes here, and then one of strides");
    return (Type){.kind = TYPE_TENSOR,
                  .dtype = read_dtype(cx, dtype),
                  .sizes = shape->items,
                  .strides = stride ? stride->items : (TermList){0},
                  .has_strides = stride};
}

// reader.tensor(buf0, shape, stride, dtype=..., storage_offset=...)
static void load_tensor(Loader *loader, const Term *call) {
    Context *cx = loader->reader->cx;
    Parameter *parameter = next_parameter(loader, call->at);
    const Term *storage = term_argument(call, 0, "storage");
    if (!storage || storage->kind != TERM_NAME)
        fail_at(cx, call->at, FAIL_GRAPH,
                "expected reader.tensor(STORAGE, (SIZES...), (STRIDES...))");
    parameter->type =
        tensor_type(cx, call->at, term_argument(call, 1, "shape"), term_argument(call, 2, "stride"),
                    term_argument(call, -1, "dtype"));
    parameter->offset = term_argument(call, -1, "storage_offset");
    if (parameter->offset)
        parameter->offset->keyword = NULL;
    Parameter *first = names_get(&loader->storages, storage->text);
    if (!first)
        names_put(cx, &loader->storages, storage->text, parameter);
    if (first || parameter->offset) {
        first = first ? first : parameter;
        first->storage = parameter->storage =
            (int)(first - loader->reader->graph->parameters.items) + 1;
    }
}

// `value` is NULL where it depended on data, and `expr` where the file does not name the size.
static void load_integer(Loader *loader, Location at, Term *value, const Term *expr) {
    Reader *reader = loader->reader;
    Context *cx = reader->cx;
    Parameter *parameter = next_parameter(loader, at);
    Term *number = term_new(cx, TERM_NAME, parameter->at, parameter->name);
    if (expr && expr->kind == TERM_STRING)
        number = parse_term(cx, expr->text, strlen(expr->text), expr->at);
    else if (value && value->kind != TERM_INT)
        number = value;
    else if (value)
        names_put(cx, &reader->loose, parameter->name, value);
    parameter->type = (Type){.kind = TYPE_NUMBER, .number = number};
    if (number->kind == TERM_NAME && value && value->kind == TERM_INT)
        names_put(cx, &reader->stated, number->text, value);
}

static void read_load_args(Loader *loader, Cursor cursor) {
    static const char *const opaque[] = {"reader.const(", "reader.unsupported(",
                                         "reader.generator(", "reader.opaque("};
    for (skip_line(&cursor), skip_empty_lines(&cursor); *cursor.at; skip_empty_lines(&cursor)) {
        const char *line = skip_blanks(cursor.at);
        if (is_one_of(line, name_length(line, false), "load_args def class mod"))
            return;
        for (int i = 0; i < COUNT_OF(opaque); i++)
            if (starts_with(line, opaque[i]))
                next_parameter(loader, location_in(cursor, line));
        if (!starts_with(line, "reader.tensor(") && !starts_with(line, "reader.symint(")) {
            skip_line(&cursor);
            continue;
        }
        const Term *call = next_statements(loader->reader->cx, &cursor).items[0]->value;
        if (term_calls(call, "reader.tensor"))
            load_tensor(loader, call);
        else if (term_calls(call, "reader.symint"))
            load_integer(loader, call->at, term_argument(call, 0, "val"),
                         term_argument(call, -1, "expr"));
    }
}

// (shape, stride, dtype, device), the same as the arguments of rand_strided, or an integer.
static void load_old_input(Loader *loader, Term *input) {
    if (input->kind == TERM_INT)
        load_integer(loader, input->at, input, NULL);
    else
        next_parameter(loader, input->at)->type =
            tensor_type(loader->reader->cx, input->at, term_argument(input, 0, "size"),
                        term_argument(input, 1, "stride"), term_argument(input, 2, "dtype"));
}

static void read_inputs(Loader *loader, Cursor cursor) {
    for (bool has_list = false; *cursor.at; skip_line(&cursor)) {
        const char *line = skip_blanks(cursor.at);
        if (starts_with(line, "def load_args(") && !loader->count) {
            read_load_args(loader, cursor);
            return;
        }
        bool is_list = !has_list && starts_with(line, "args = [") &&
                       strchr("(]\n", *skip_blanks(line + strlen("args = [")));
        if (!is_list && !(has_list && starts_with(line, "args.append(")))
            continue;
        has_list = true;
        Cursor copy = cursor;
        const Term *inputs = next_statements(loader->reader->cx, &copy).items[0]->value;
        EACH (input, inputs->items)
            load_old_input(loader, *input);
    }
}

static bool has_untyped_input(const Graph *graph) {
    return ANY(parameter, graph->parameters, parameter->type.kind == TYPE_UNKNOWN);
}

// AOTAutograd names a forward graph's inputs arg0_1, ... or primals_1, ...
static bool is_forward_input(const char *name) {
    size_t stem = starts_with(name, "arg") ? 3 : starts_with(name, "primals_") ? 8 : 0;
    return stem && name[stem] && !name[stem + strspn(name + stem, "0123456789_")];
}

static const Term *loose_value(const Reader *reader, const Parameter *parameter) {
    return parameter->type.number ? names_get(&reader->loose, parameter->name) : NULL;
}

static void tie(Reader *reader, Parameter *integer, Term *symbol) {
    names_put(reader->cx, &reader->stated, symbol->text, loose_value(reader, integer));
    names_put(reader->cx, &reader->loose, integer->name, NULL);
    integer->type.number = symbol;
}

// The symbols that are whole sizes, strides or offsets of a tensor, and of no earlier one.
static TermList new_symbols(Context *cx, Map *seen, const Parameter *tensor) {
    Term *offset = tensor->offset;
    TermList lists[] = {tensor->type.sizes, tensor->type.strides, {&offset, offset != NULL, 0}};
    TermList fresh = {0};
    for (int i = 0; i < COUNT_OF(lists); i++)
        EACH (term, lists[i])
            if ((*term)->kind == TERM_NAME && !names_get(seen, (*term)->text)) {
                names_put(cx, seen, (*term)->text, *term);
                PUSH(cx, fresh, *term);
            }
    return fresh;
}

// In a forward graph, each symbol is passed just before the first tensor that has it. Where other
// integers precede those, the symbols' numbers or stated values must bear the pairing out.
static void tie_by_position(Reader *reader) {
    Parameter *parameters = reader->graph->parameters.items;
    Map seen = {0};
    for (int i = 0, run = 0, integers = 0; i < reader->graph->parameters.count; i++) {
        if (loose_value(reader, &parameters[i])) {
            run++;
            integers++;
            continue;
        }
        TermList fresh = new_symbols(reader->cx, &seen, &parameters[i]);
        bool is_certain = fresh.count <= run;
        for (int k = 0; is_certain && k < fresh.count; k++) {
            const char *name = fresh.items[k]->text;
            const Term *stated = names_get(&reader->stated, name);
            const Term *value = loose_value(reader, &parameters[i - fresh.count + k]);
            is_certain = stated ? stated->value.i == value->value.i
                                : fresh.count == run ||
                                      strtol(name + 1, NULL, 10) == integers - fresh.count + k;
        }
        for (int k = 0; is_certain && k < fresh.count; k++)
            tie(reader, &parameters[i - fresh.count + k], fresh.items[k]);
        run = 0;
    }
}

// A backward graph's `primals_3` was an input of the forward graph, so it is a symbol and not a
// derived size: the one that is stated to have its value, if there is only one.
static void tie_by_value(Reader *reader) {
    Context *cx = reader->cx;
    Map seen = {0};
    TermList symbols = {0};
    EACH (parameter, reader->graph->parameters)
        EACH (symbol, new_symbols(cx, &seen, parameter))
            if (names_get(&reader->stated, (*symbol)->text) && symbols.count < MAX_SYMBOLS)
                PUSH(cx, symbols, *symbol);
    EACH (parameter, reader->graph->parameters) {
        const Term *value = loose_value(reader, parameter);
        Term *match = NULL;
        int matches = 0, rivals = 0;
        if (!value || !is_forward_input(parameter->name))
            continue;
        EACH (symbol, symbols)
            if (((Term *)names_get(&reader->stated, (*symbol)->text))->value.i == value->value.i) {
                match = *symbol;
                matches++;
            }
        for (int i = 0; matches == 1 && i < reader->graph->parameters.count; i++) {
            const Parameter *other = &reader->graph->parameters.items[i];
            const Term *its = loose_value(reader, other);
            rivals += other != parameter && its && its->value.i == value->value.i &&
                      is_forward_input(other->name);
        }
        if (matches == 1 && !rivals)
            tie(reader, parameter, match);
    }
}

// Each symbol of a saved tensor is saved with it, so a lone symbol is the lone integer.
static void tie_the_only_pair(Reader *reader) {
    Map seen = {0};
    Parameter *integer = NULL;
    Term *symbol = NULL;
    int integers = 0;
    EACH (parameter, reader->graph->parameters) {
        TermList fresh = new_symbols(reader->cx, &seen, parameter);
        EACH (size, parameter->type.sizes)
            collect_names(reader->cx, &seen, *size);
        symbol = fresh.count ? fresh.items[0] : symbol;
        integer = parameter->type.number ? parameter : integer;
        integers += parameter->type.number != NULL;
    }
    if (symbol && seen.count == 1 && integers == 1 && loose_value(reader, integer) &&
        starts_with(integer->name, "primals_") && !names_get(&reader->stated, symbol->text))
        tie(reader, integer, symbol);
}

void read_repro(Reader *reader, Cursor after) {
    Graph *graph = reader->graph;
    Loader loader = {reader};
    read_inputs(&loader, after);
    if (!loader.count && reader->before.line == 1 && has_untyped_input(graph))
        read_inputs(&loader, reader->before);
    if (!loader.count)
        return;
    if (loader.count < graph->parameters.count)
        fail_at(reader->cx, graph->parameters.items[loader.count].at, FAIL_GRAPH,
                "the file makes %d inputs, but `forward` takes %d, so they cannot be paired; is "
                "it cut off?",
                loader.count, graph->parameters.count);
    if (EVERY(parameter, graph->parameters, is_forward_input(parameter->name)))
        tie_by_position(reader);
    tie_by_value(reader);
    tie_the_only_pair(reader);
}
