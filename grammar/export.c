// What an ExportedProgram prints after its graph. Its signature gives PyTorch's names for the
// weights. A decomposed one returns the new values of what it mutates, and only the signature says
// where they go: each becomes a `copy_` at the end of the graph.
#include "grammar/reader.h"

#include <stdlib.h>

typedef struct {
    const char *name, *target;
    bool is_user_input;
    Location at;
} Mutation;

typedef struct {
    Context *cx;
    Graph *graph;
    Map inputs;  // name -> Parameter
    Map holders; // the target of a buffer or parameter -> the name of its input
    VEC(Mutation) mutations;
} Signature;

// The text between quotes after `key`, which must lie before `end`.
static const char *quoted_after(Context *cx, const char *at, const char *end, const char *key) {
    at = memmem(at, (size_t)(end - at), key, strlen(key));
    if (!at || (*(at += strlen(key)) != '\'' && *at != '"'))
        return NULL;
    const char *close = memchr(at + 1, *at, (size_t)MAX(end - at - 1, 0));
    return close ? arena_string(cx, at + 1, (size_t)(close - at - 1)) : NULL;
}

static void name_input(Signature *signature, const char *kind, const char *name,
                       const char *target) {
    static const char *const kinds[] = {"PARAMETER", "BUFFER", "CONSTANT_TENSOR"};
    Parameter *parameter = names_get(&signature->inputs, name);
    for (int i = 0; parameter && i < COUNT_OF(kinds); i++) {
        if (!starts_with(kind, kinds[i]))
            continue;
        parameter->lifted_as = kinds[i];
        parameter->target = target;
        names_put(signature->cx, &signature->holders, target, name);
    }
}

// PyTorch gives outputs no target. The text of an archive does, under their positions.
static void name_output(Signature *signature, const char *name, const char *target) {
    int position = output_position(name);
    if (position >= 0)
        PUSH(signature->cx, signature->graph->output_names, (OutputName){position, target});
}

static void add_entry(Signature *signature, Location at, const char *kind, const char *name,
                      const char *target) {
    bool mutates = memmem(kind, name_length(kind, false), "_MUTATION", strlen("_MUTATION"));
    if (mutates && (!name || !target))
        fail_at(signature->cx, at, FAIL_GRAPH,
                "this mutation lacks its name or its target; is the signature cut off?");
    if (mutates)
        PUSH(signature->cx, signature->mutations,
             (Mutation){name, target, starts_with(kind, "USER_INPUT"), at});
    else if (name && target && starts_with(kind, "USER_OUTPUT"))
        name_output(signature, name, target);
    else if (name && target && !strchr(target, '\n'))
        name_input(signature, kind, name, target);
}

// OutputSpec(kind=<OutputKind.BUFFER_MUTATION: 3>, arg=TensorArgument(name='add'), target='n')
static void read_specs(Signature *signature, const char *text, Location at) {
    static const char mark[] = "putKind.";
    for (const char *spec = strstr(text, mark), *next; spec; spec = next) {
        spec += strlen(mark);
        next = strstr(spec, mark);
        const char *end = next ? next : line_end(spec);
        add_entry(signature, at, spec, quoted_after(signature->cx, spec, end, "name="),
                  quoted_after(signature->cx, spec, end, "target="));
    }
}

// buffers_to_mutate={'add': 'n'}, as PyTorch 2.1 prints it
static void read_dict(Signature *signature, const char *text, Location at, const char *key,
                      const char *kind) {
    const char *entry = strstr(text, key), *end = entry ? strchr(entry, '}') : NULL;
    for (entry = end ? entry + strlen(key) : NULL; entry && entry < end;
         entry += strcspn(entry, ",}") + 1) {
        entry = skip_blanks(entry);
        add_entry(signature, at, kind, quoted_after(signature->cx, entry, end, ""),
                  quoted_after(signature->cx, entry, end, ": "));
    }
}

// add: BUFFER_MUTATION target='n'
static void read_rows(Signature *signature, Cursor cursor) {
    Context *cx = signature->cx;
    for (skip_line(&cursor), skip_empty_lines(&cursor); *cursor.at;
         skip_line(&cursor), skip_empty_lines(&cursor)) {
        const char *line = skip_blanks(cursor.at);
        size_t length = name_length(line, false);
        if (starts_with(line, "Range constraints"))
            return;
        if (length && line[length] == ':')
            add_entry(signature, location_in(cursor, line), skip_blanks(line + length + 1),
                      arena_string(cx, line, length),
                      quoted_after(cx, line, line_end(line), "target="));
    }
}

static Term *name_term(Context *cx, Location at, const char *name) {
    return term_new(cx, TERM_NAME, at, name);
}

// Every new value is taken before any is stored, since one may be a view of another's target.
static void add_stores(Reader *reader, const Signature *signature) {
    Context *cx = reader->cx;
    EACH (mutation, signature->mutations) {
        Location at = mutation->at;
        const char *value = format(cx, "_new_%d", (int)(mutation - signature->mutations.items));
        add_node(reader, value, at, (Type){0},
                 TERM(cx, TERM_CALL, at, "clone", name_term(cx, at, mutation->name)));
        mutation->name = value;
    }
    EACH (mutation, signature->mutations) {
        Location at = mutation->at;
        const char *input = mutation->is_user_input
                                ? mutation->target
                                : names_get(&signature->holders, mutation->target);
        if (!input || graph_find_parameter(reader->graph, input) < 0)
            fail_at(cx, at, FAIL_GRAPH,
                    "the signature mutates '%s', which no input of the graph holds; print the "
                    "program again",
                    mutation->target);
        add_node(reader, format(cx, "_store%s", mutation->name), at, (Type){0},
                 TERM(cx, TERM_CALL, at, "copy_", name_term(cx, at, input),
                      name_term(cx, at, mutation->name)));
    }
}

void read_export_signature(Reader *reader, Cursor after) {
    Context *cx = reader->cx;
    if (reader->listed->level == LEVEL_SUBGRAPH)
        return;
    reader->ranges = strstr(after.at, "Range constraints:");
    while (*after.at && strncasecmp(skip_blanks(after.at), "Graph signature:", 16) != 0)
        skip_line(&after);
    if (!*after.at) {
        cx->at = reader->listed->at;
        if (strstr(reader->before.at, "ExportedProgram:"))
            warn(cx, "this ExportedProgram lacks its `Graph signature`, so a mutation that only "
                     "the signature shows is not made; include it");
        return;
    }
    Signature signature = {cx, reader->graph};
    EACH (parameter, reader->graph->parameters)
        names_put(cx, &signature.inputs, parameter->name, parameter);
    Location at = location_in(after, skip_blanks(after.at));
    if (find_in_line(after.at, "ExportGraphSignature(")) {
        const char *end = strstr(after.at, "Range constraints");
        const char *text = end ? arena_string(cx, after.at, (size_t)(end - after.at)) : after.at;
        read_specs(&signature, text, at);
        read_dict(&signature, text, at, "inputs_to_parameters={", "PARAMETER");
        read_dict(&signature, text, at, "inputs_to_buffers={", "BUFFER");
        read_dict(&signature, text, at, "buffers_to_mutate={", "BUFFER_MUTATION");
    } else {
        read_rows(&signature, after);
    }
    add_stores(reader, &signature);
    drop_data_assertions(reader);
}

// `absent` stands for an infinity.
static int64_t read_bound(const char **at, int64_t absent) {
    char *end;
    *at += strcspn(*at, "[,=\n");
    *at += **at == ',' && starts_with(*at, ", upper=") ? strlen(", upper=") : **at > '\n';
    int64_t value = strtoll(*at, &end, 10);
    return end == *at ? absent : value;
}

// {s0: VR[2, int_oo], 2*s0: VR[4, int_oo]}, or with ValueRanges(lower=2, upper=oo, ...). PyTorch
// traces a size as 2 or more, and then lets it be 0 or 1 unless it must be above 2.
void read_export_ranges(Reader *reader) {
    const char *end = reader->ranges ? line_end(reader->ranges) : NULL;
    for (const char *at = reader->ranges; at && at < end; at += 1 + strcspn(at + 1, "{,\n")) {
        const char *name = skip_blanks(at + 1), *bounds = name + name_length(name, false);
        int number = starts_with(bounds, ": V")
                         ? graph_find_symbol(reader->graph, arena_string(reader->cx, name,
                                                                         (size_t)(bounds - name)))
                         : -1;
        if (number < 0)
            continue;
        GraphSymbol *symbol = &reader->graph->symbols.items[number];
        int64_t lo = read_bound(&bounds, INT64_MIN), hi = read_bound(&bounds, INT64_MAX);
        symbol->lo = lo > 2 ? lo : MIN(lo, 0);
        symbol->hi = hi;
        symbol->has_range = symbol->lo <= hi;
    }
}
