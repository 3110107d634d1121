// Types as annotations and callers write them, and the size symbols that they use.
#include "grammar/reader.h"

#include <math.h>

#define DTYPES "b8, u8 to u64, i8 to i64, f16, bf16, f32, f64, f8e4m3fn, f8e5m2, f8e8m0fnu or c64"

// Python's own types, such as Tuple[int], are indexed names too.
static bool is_spelt_like_a_dtype(const char *name) {
    size_t letters = strspn(name, "abcdefghijklmnopqrstuvwxyz");
    return letters && name[letters] >= '0' && name[letters] <= '9';
}

static Term *unquoted(Context *cx, const Term *string) {
    const char *text = skip_blanks(string->text);
    size_t length = strlen(text);
    while (length && !strchr("])", text[length - 1]))
        length--;
    if (!length || !(starts_with(text, "Sym(") || text[name_length(text, false)] == '['))
        return NULL;
    return parse_term(cx, text, length, (Location){string->at.line, string->at.column + 1});
}

static int significant_digits(const char *number) {
    int count = 0;
    for (const char *at = number + strspn(number, "-0."); *at && *at != 'e'; at++)
        count += *at != '.';
    return count;
}

// SymPy prints 15 digits of a float, and int(21 * 0.333333333333333) is not 7. A literal of about
// that length stands for the simple fraction that prints as it does.
static void restore_fractions(Context *cx, Term *term) {
    enum { PRINTED = 15, LARGEST_DENOMINATOR = 4096 };
    EACH (item, term->items)
        restore_fractions(cx, *item);
    double printed = term->value.f;
    int digits = term->kind == TERM_FLOAT ? significant_digits(float_text(cx, printed, false)) : 0;
    if (digits < PRINTED - 3 || digits > PRINTED)
        return;
    double last_place = pow(10, floor(log10(fabs(printed))) + 1 - PRINTED);
    for (int denominator = 3; denominator <= LARGEST_DENOMINATOR; denominator++) {
        double fraction = round(printed * denominator) / denominator;
        if (fabs(fraction - printed) < 0.7 * last_place) {
            term->value.f = fraction;
            return;
        }
    }
}

Type read_type(Context *cx, Term *annotation) {
    Term *term =
        annotation && annotation->kind == TERM_STRING ? unquoted(cx, annotation) : annotation;
    if (term)
        restore_fractions(cx, term);
    if (term_calls(term, "Sym") && term->items.count == 1)
        return (Type){.kind = TYPE_NUMBER, .number = term->items.items[0]};
    if (!term || term->kind != TERM_INDEX)
        return (Type){0};
    Type type = {.kind = TYPE_TENSOR, .has_strides = term->items.items[0]->kind == TERM_INDEX};
    Term *sized = type.has_strides ? term->items.items[0] : term, *base = sized->items.items[0];
    if (base->kind != TERM_NAME || !dtype_from_name(base->text, &type.dtype)) {
        if (base->kind == TERM_NAME && !is_spelt_like_a_dtype(base->text))
            return (Type){0};
        type.unsupported = base;
    }
    type.sizes = (TermList){sized->items.items + 1, sized->items.count - 1, 0};
    if (type.has_strides)
        type.strides = (TermList){term->items.items + 1, term->items.count - 1, 0};
    return type;
}

DType read_dtype(Context *cx, const Term *name) {
    DType dtype = DT_F32;
    if (name && (name->kind != TERM_NAME || !starts_with(name->text, "torch.") ||
                 !dtype_from_name(name->text + strlen("torch."), &dtype)))
        fail_at(cx, name->at, FAIL_UNSUPPORTED, "the dtype %s is not supported; use " DTYPES,
                term_text(cx, name));
    return dtype;
}

typedef struct {
    const char *text;
    Type type;
} Attempt;

static void try_type(Context *cx, void *data) {
    Attempt *attempt = data;
    attempt->type = read_type(cx, term_new(cx, TERM_STRING, (Location){0}, attempt->text));
}

Type given_type(Reader *reader, const char *name, Type declared) {
    Context *cx = reader->cx;
    const GivenType *given = names_get(&reader->given, name);
    if (!given || (given->is_fallback && declared.kind != TYPE_UNKNOWN))
        return declared;
    Attempt attempt = {given->type};
    if (strchr(given->type, '\n') || !context_try(cx, try_type, &attempt) ||
        attempt.type.kind == TYPE_UNKNOWN || attempt.type.unsupported) {
        context_recover(cx);
        fail_at(cx, (Location){0}, FAIL_ARGUMENT,
                "the type given for '%s' cannot be read; write one like bf16[s0, 768] or Sym(s0), "
                "with the dtype " DTYPES,
                name);
    }
    return attempt.type;
}

void give_node_type(Reader *reader, Node *node) {
    node->type = given_type(reader, node->name, node->type);
    names_put(reader->cx, &reader->given, node->name, NULL);
    EACH (size, node->type.sizes)
        PUSH(reader->cx, reader->sizes, *size);
}

static void collect_symbols(Reader *reader, const Term *term, Location fallback) {
    Graph *graph = reader->graph;
    EACH (item, term->items)
        collect_symbols(reader, *item, fallback);
    if (term->kind != TERM_NAME || graph_find_symbol(graph, term->text) >= 0)
        return;
    Location at = term->at.line ? term->at : fallback;
    if (graph->symbols.count == MAX_SYMBOLS)
        fail_at(reader->cx, at, FAIL_GRAPH,
                "the graph has over the limit of %d size symbols; make some sizes static",
                MAX_SYMBOLS);
    const Term *stated = names_get(&reader->stated, term->text);
    PUSH(reader->cx, graph->symbols,
         (GraphSymbol){term->text, at, stated, stated ? stated->value.i : 0,
                       names_get(&reader->loose, term->text)});
}

static void finish_parameter(Reader *reader, const Parameter *parameter) {
    Context *cx = reader->cx;
    const Type *type = &parameter->type;
    cx->at = parameter->at;
    if (type->sizes.count > MAX_RANK)
        fail(cx, FAIL_GRAPH, "the input '%s' has over %d dimensions; flatten some", parameter->name,
             MAX_RANK);
    if (type->has_strides && type->strides.count != type->sizes.count)
        fail(cx, FAIL_GRAPH, "the input '%s' has %d sizes but %d strides; give one for each",
             parameter->name, type->sizes.count, type->strides.count);
    EACH (size, type->sizes)
        collect_symbols(reader, *size, parameter->at);
    EACH (stride, type->strides)
        collect_symbols(reader, *stride, parameter->at);
    if (type->number)
        collect_symbols(reader, type->number, parameter->at);
    if (parameter->offset)
        collect_symbols(reader, parameter->offset, parameter->at);
}

// An input that nothing reads needs no type: it keeps its place as an integer.
static void require_types(Reader *reader) {
    enum { MOST_NAMED = 12 };
    Context *cx = reader->cx;
    Map used = graph_names_read(cx, reader->graph);
    const Parameter *first = NULL;
    Text others = {0};
    int count = 0;
    EACH (parameter, reader->graph->parameters) {
        if (parameter->type.kind != TYPE_UNKNOWN)
            continue;
        if (!names_get(&used, parameter->name)) {
            parameter->type =
                (Type){.kind = TYPE_NUMBER,
                       .number = term_new(cx, TERM_NAME, parameter->at, parameter->name)};
            names_put(cx, &reader->stated, parameter->name, term_int(cx, parameter->at, 0));
        } else if (!count++) {
            first = parameter;
        } else if (count <= MOST_NAMED + 1) {
            text_printf(cx, &others, "%s%s", others.length ? ", " : " (nor do these: ",
                        count <= MOST_NAMED ? parameter->name : "others");
        }
    }
    if (first)
        fail_at(cx, first->at, FAIL_GRAPH,
                "the input '%s' has no type%s%s; give %s, as in --input '%s=f32[4, 8]', or Sym(s0) "
                "for an integer",
                first->name, text_string(&others), count > 1 ? ")" : "",
                count > 1 ? "each one" : "it one", first->name);
}

static void report_dtype(Context *cx, Map *reported, const Type *type) {
    const char *name = type->unsupported ? term_text(cx, type->unsupported) : NULL;
    if (!name || names_get(reported, name))
        return;
    names_put(cx, reported, name, name);
    cx->at = type->unsupported->at;
    report(cx, FAIL_UNSUPPORTED, "the type '%s' is not supported; use " DTYPES, name);
}

void finish_types(Reader *reader) {
    Map reported = {0};
    EACH (parameter, reader->graph->parameters)
        parameter->type = given_type(reader, parameter->name, parameter->type);
    EACH (parameter, reader->graph->parameters)
        report_dtype(reader->cx, &reported, &parameter->type);
    EACH (node, reader->graph->nodes)
        report_dtype(reader->cx, &reported, &node->type);
    require_types(reader);
    if (reported.count)
        escape(reader->cx);
    EACH (parameter, reader->graph->parameters)
        finish_parameter(reader, parameter);
    EACH (size, reader->sizes)
        collect_symbols(reader, *size, (*size)->at);
}
