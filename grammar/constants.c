// Tensors that a graph reads from `self`. One whose values the text prints is built from them. Any
// other that matters, and any that the caller names, becomes an input after those of `forward`.
#include "grammar/reader.h"

typedef struct {
    Cursor definition; // in `__init__`, if there is one
    Type type;
    TermList values;
    bool has_values, is_rounded;
    const char *input; // its name once it is one
} Constant;

// self.register_buffer('name', ...) or self.name = torch.nn.Parameter(...)
void find_definitions(Reader *reader, Cursor text, const char *path) {
    static const char buffer[] = "self.register_buffer(";
    Context *cx = reader->cx;
    for (Cursor cursor = text; *cursor.at; skip_line(&cursor)) {
        const char *line = skip_blanks(cursor.at), *name = NULL;
        if (starts_with(line, buffer))
            name = line + strlen(buffer) + strspn(line + strlen(buffer), " \t\n'\"");
        else if (starts_with(line, "self.") && find_in_line(line, "torch.nn.Parameter("))
            name = line + strlen("self.");
        if (name)
            names_put(cx, &reader->constants,
                      format(cx, "%s.%.*s", path, (int)name_length(name, false), name) +
                          strlen("self."),
                      CLONE(cx, (Constant){cursor}));
    }
}

// False unless `term` is a full nest of lists of numbers. The first of each depth sets its size.
static bool collect_values(Context *cx, Constant *constant, Term *term, int depth) {
    TermList *sizes = &constant->type.sizes;
    if (term->kind != TERM_LIST) {
        PUSH(cx, constant->values, term);
        return depth == sizes->count && term->kind <= TERM_BOOL;
    }
    if (depth == sizes->count && !constant->values.count)
        PUSH(cx, *sizes, term_int(cx, term->at, term->items.count));
    if (depth >= sizes->count || sizes->items[depth]->value.i != term->items.count)
        return false;
    return EVERY(item, term->items, collect_values(cx, constant, *item, depth + 1));
}

// Whole numbers print as `2.`, and all others with four decimals.
static bool shows_decimals(const char *start, const char *end) {
    for (const char *at = start; at + 1 < end; at++)
        if (*at == '.' && at[1] >= '0' && at[1] <= '9')
            return true;
    return false;
}

static void parse_definition(Context *cx, void *data) {
    Constant *constant = data;
    Cursor cursor = constant->definition;
    const Statement *statement = next_statements(cx, &cursor).items[0];
    const Term *value = statement->value;
    value = value ? term_item(value, statement->name ? 0 : 1) : NULL;
    while (term_calls(value, ".cuda") || term_calls(value, ".to") || term_calls(value, ".cpu"))
        value = term_item(value, 0);
    if (!value || value->kind != TERM_CALL)
        return;
    const Term *dtype = term_argument(value, -1, "dtype"), *size = term_argument(value, -1, "size");
    Constant found = {.type = {.kind = TYPE_TENSOR, .dtype = read_dtype(cx, dtype)}};
    if (term_calls(value, "tensor") || term_calls(value, "torch.tensor")) {
        found.has_values = value->items.count && collect_values(cx, &found, term_item(value, 0), 0);
        if (!found.has_values)
            return;
        bool has_int = false, has_float = !found.values.count;
        EACH (number, found.values) {
            has_int |= (*number)->kind == TERM_INT;
            has_float |= (*number)->kind == TERM_FLOAT;
        }
        if (!dtype)
            found.type.dtype = has_float ? DT_F32 : has_int ? DT_I64 : DT_BOOL;
        found.is_rounded = shows_decimals(constant->definition.at, cursor.at);
        size = found.values.count ? NULL : size;
    } else {
        size = size ? size : term_item(value, term_calls(value, "torch.randint"));
        if (!size || size->kind != TERM_LIST)
            return;
    }
    found.type.sizes = size ? size->items : found.type.sizes;
    found.definition = constant->definition;
    *constant = found;
}

static Term *filled(Context *cx, Location at, Type type, TermList sizes, Term *value) {
    Term *shape = term_new(cx, TERM_LIST, at, NULL);
    EACH (size, sizes)
        term_add(cx, shape, *size);
    Term *dtype =
        term_new(cx, TERM_NAME, at, format(cx, "torch.%s", dtype_info(type.dtype)->torch_name));
    dtype->keyword = "dtype";
    return TERM(cx, TERM_CALL, at, "full", shape, value, dtype);
}

static Term *built(Context *cx, Location at, const Constant *constant) {
    TermList values = constant->values;
    Term *whole = filled(cx, at, constant->type, constant->type.sizes,
                         values.count ? values.items[0] : term_int(cx, at, 0));
    if (values.count <= 1)
        return whole;
    Term *parts = term_new(cx, TERM_LIST, at, NULL);
    EACH (value, values)
        term_add(cx, parts, filled(cx, at, constant->type, (TermList){0}, *value));
    return TERM(cx, TERM_CALL, at, "view", TERM(cx, TERM_CALL, at, "stack", parts),
                term_item(whole, 0));
}

bool mutates(const Term *term) {
    return term->spelling ||
           (term->kind == TERM_CALL && *term->text && strchr(term->text, '\0')[-1] == '_');
}

Map live_names(Context *cx, const Graph *graph) {
    Map live = {0};
    collect_names(cx, &live, graph->result);
    for (int i = graph->nodes.count - 1; i >= 0; i--) {
        const Node *node = &graph->nodes.items[i];
        if (names_get(&live, node->name) || mutates(node->value))
            collect_names(cx, &live, node->value);
    }
    return live;
}

static bool reads_attribute(const Node *node) {
    return node->value->kind == TERM_NAME && starts_with(node->value->text, "self.");
}

typedef struct {
    Reader *reader;
    Map live, used;
    Map bodies; // what higher-order ops take by position, such as their subgraphs
    Map copies; // the name of a node -> the Type of its lift_fresh_copy
    Map taken;  // names that mean something other than the attribute of that name
} Attributes;

static void survey(Attributes *all) {
    Context *cx = all->reader->cx;
    Graph *graph = all->reader->graph;
    find_definitions(all->reader, all->reader->before, "self");
    all->live = live_names(cx, graph);
    collect_names(cx, &all->used, graph->result);
    EACH (parameter, graph->parameters)
        names_put(cx, &all->taken, parameter->name, parameter->name);
    EACH (node, graph->nodes) {
        collect_names(cx, &all->used, node->value);
        EACH (item, node->value->items)
            if (node->value->spelling && starts_with(node->value->text, "higher_order.") &&
                !(*item)->keyword)
                collect_names(cx, &all->bodies, *item);
        const Term *source =
            term_calls(node->value, "lift_fresh_copy") ? term_item(node->value, 0) : NULL;
        if (source && source->kind == TERM_NAME && node->type.kind == TYPE_TENSOR)
            names_put(cx, &all->copies, source->text, &node->type);
        if (!reads_attribute(node) || strcmp(node->value->text + strlen("self."), node->name) != 0)
            names_put(cx, &all->taken, node->name, node->name);
    }
}

static Constant *constant_of(Attributes *all, const Node *node, const char *attribute) {
    Context *cx = all->reader->cx;
    Constant *constant = names_get(&all->reader->constants, attribute);
    if (!constant)
        names_put(cx, &all->reader->constants, attribute, constant = NEW(cx, Constant));
    if (constant->definition.at && !constant->type.kind && !constant->input &&
        !context_try(cx, parse_definition, constant))
        context_recover(cx);
    const Type *copy = names_get(&all->copies, node->name);
    if (!constant->type.kind)
        constant->type = node->type.kind == TYPE_TENSOR || !copy ? node->type : *copy;
    return constant;
}

// Returns false if the node is of no use.
static bool resolve(Attributes *all, Node *node) {
    Reader *reader = all->reader;
    Context *cx = reader->cx;
    const char *attribute = node->value->text + strlen("self.");
    const char *name =
        names_get(&all->taken, attribute) || is_reserved(attribute) ? node->value->text : attribute;
    Constant *constant = constant_of(all, node, attribute);
    bool is_given = names_get(&reader->given, name), is_live = names_get(&all->live, node->name);
    cx->at = node->value->at;
    if (!is_given && (!names_get(&all->used, node->name) ||
                      (!constant->type.kind && names_get(&all->bodies, node->name))))
        return false;
    if (!is_given && (constant->has_values || (!is_live && constant->type.kind == TYPE_TENSOR))) {
        if (constant->is_rounded && is_live)
            warn(cx,
                 "the constant '%s' is printed with four decimals, so it may be rounded; give "
                 "its exact values in --inputs",
                 name);
        constant->is_rounded &= !is_live;
        node->value = built(cx, node->at, constant);
        return true;
    }
    if (!is_given && !constant->input)
        warn(cx,
             "the text does not hold the values of the constant '%s', so it is one more input; "
             "give them in --inputs, or they are random",
             name);
    if (!constant->input)
        add_parameter(reader, name, node->value->at, constant->type);
    node->value->text = constant->input = name;
    return true;
}

void read_constants(Reader *reader) {
    Graph *graph = reader->graph;
    Attributes all = {reader};
    bool is_surveyed = false;
    bool *is_dropped = NEW_ARRAY(reader->cx, bool, graph->nodes.count);
    for (int i = 0; i < graph->nodes.count; i++) {
        if (!reads_attribute(&graph->nodes.items[i]) ||
            graph_find_parameter(graph, graph->nodes.items[i].value->text) >= 0)
            continue;
        if (!is_surveyed)
            survey(&all);
        is_surveyed = true;
        is_dropped[i] = !resolve(&all, &graph->nodes.items[i]);
    }
    int kept = 0;
    for (int i = 0; i < graph->nodes.count; i++)
        if (!is_dropped[i])
            graph->nodes.items[kept++] = graph->nodes.items[i];
    graph->nodes.count = kept;
}
