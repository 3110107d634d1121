// The `%` form: `%y : TYPE [num_users=1] = KIND[target=T](args = (...), kwargs = {...})`.
// Its strings have no quotes, so an argument is cut out at its commas before it is parsed.
#include "grammar/reader.h"

typedef struct {
    Context *cx;
    Cursor line;
    const char *at;
} Scan;

static Location here(const Scan *scan) {
    return location_in(scan->line, scan->at);
}

static bool take(Scan *scan, const char *text) {
    scan->at = skip_blanks(scan->at);
    bool found = starts_with(scan->at, text);
    scan->at += found ? strlen(text) : 0;
    return found;
}

static void expect(Scan *scan, const char *text) {
    if (!take(scan, text))
        fail_at(scan->cx, here(scan), FAIL_GRAPH,
                "syntax error: expected `%s`; is this line cut off or wrapped?", text);
}

static const char *take_name(Scan *scan) {
    scan->at = skip_blanks(scan->at);
    scan->cx->at = here(scan);
    size_t length = name_length(scan->at, false);
    if (!length)
        fail(scan->cx, FAIL_GRAPH, "syntax error: expected a name");
    scan->at += length;
    return name_copy(scan->cx, scan->at - length, length);
}

static const char *take_node_name(Scan *scan) {
    const char *name = take_name(scan);
    if (is_reserved(name))
        fail(scan->cx, FAIL_GRAPH, "a node cannot be named '%s'; rename it", name);
    return name;
}

static bool is_literal(const char *text) {
    text += *text == '-';
    return (*text >= '0' && *text <= '9') ||
           is_one_of(text, name_length(text, false), "True False None inf nan torch slice");
}

static Term *take_atom(Scan *scan) {
    const char *start = scan->at;
    Location at = here(scan);
    for (int depth = 0; !strchr(depth ? "\n" : ",)]}\n", *scan->at); scan->at++)
        depth += (*scan->at == '(') - (*scan->at == ')');
    size_t length = (size_t)(scan->at - start);
    return is_literal(start)
               ? parse_term(scan->cx, start, length, at)
               : term_new(scan->cx, TERM_STRING, at, arena_string(scan->cx, start, length));
}

static void take_items(Scan *scan, Term *into, char close, int depth);

static Term *take_value(Scan *scan, int depth) {
    static const char opens[] = "([{", closes[] = ")]}";
    scan->at = skip_blanks(scan->at);
    Location at = here(scan);
    if (take(scan, "%"))
        return term_new(scan->cx, TERM_NAME, at, take_node_name(scan));
    const char *open = *scan->at ? strchr(opens, *scan->at) : NULL;
    if (!open)
        return take_atom(scan);
    if (depth > MAX_NESTING)
        fail_at(scan->cx, at, FAIL_GRAPH, "these arguments nest over %d deep; flatten them",
                MAX_NESTING);
    scan->at++;
    Term *list = term_new(scan->cx, TERM_LIST, at, NULL);
    take_items(scan, list, closes[open - opens], depth + 1);
    return list;
}

// The keys of the outermost dict are keywords.
static void take_items(Scan *scan, Term *into, char close, int depth) {
    const char closer[] = {close, '\0'};
    while (!take(scan, closer)) {
        const char *key = close == '}' ? take_name(scan) : NULL;
        if (key)
            expect(scan, ":");
        Term *item = take_value(scan, depth);
        *(depth ? &item->key : &item->keyword) = key;
        term_add(scan->cx, into, item);
        if (!take(scan, ",")) {
            expect(scan, closer);
            return;
        }
    }
}

// An assertion's message is free text, with commas and brackets of its own.
static void take_assertion(Scan *scan, Term *call) {
    term_add(scan->cx, call, take_value(scan, 0));
    expect(scan, ",");
    const char *start = skip_blanks(scan->at), *end = find_in_line(start, "), kwargs");
    scan->at = end ? end : line_end(start);
    term_add(scan->cx, call,
             term_new(scan->cx, TERM_STRING, call->at,
                      arena_string(scan->cx, start, (size_t)(scan->at - start))));
    expect(scan, ")");
}

static void take_arguments(Scan *scan, Term *call) {
    expect(scan, "(args");
    expect(scan, "=");
    expect(scan, "(");
    if (strstr(call->text, "._assert_scalar") || strstr(call->text, "._assert_async.msg"))
        take_assertion(scan, call);
    else
        take_items(scan, call, ')', 0);
    expect(scan, ",");
    expect(scan, "kwargs");
    expect(scan, "=");
    expect(scan, "{");
    take_items(scan, call, '}', 0);
    expect(scan, ")");
}

// operator.mul(a, b) is `a * b`.
static Term *as_operator(Context *cx, Term *call) {
    static const struct {
        const char *name, *mark;
        int operands;
    } operators[] = {
        {"add", "+", 2},       {"sub", "-", 2},      {"mul", "*", 2},    {"truediv", "/", 2},
        {"floordiv", "//", 2}, {"mod", "%", 2},      {"pow", "**", 2},   {"lshift", "<<", 2},
        {"rshift", ">>", 2},   {"and_", "&", 2},     {"or_", "|", 2},    {"xor", "^", 2},
        {"eq", "==", 2},       {"ne", "!=", 2},      {"lt", "<", 2},     {"le", "<=", 2},
        {"gt", ">", 2},        {"ge", ">=", 2},      {"matmul", "@", 2}, {"neg", "-", 1},
        {"invert", "~", 1},    {"getitem", NULL, 2},
    };
    const char *name = call->text + (*call->text == '_');
    if (starts_with(call->text, "builtins."))
        call->text += strlen("builtins.");
    if (!starts_with(name, "operator."))
        return call;
    call->text = name += strlen("operator.");
    for (int i = 0; i < COUNT_OF(operators); i++) {
        if (strcmp(name, operators[i].name) != 0 || call->items.count != operators[i].operands)
            continue;
        call->kind = operators[i].mark ? TERM_OPERATOR : TERM_INDEX;
        call->text = operators[i].mark;
        return call;
    }
    if (strcmp(name, "abs") != 0)
        refuse_torch_level(cx, call->at);
    return call;
}

// x.size(0)
static Term *as_method(Context *cx, Term *call) {
    const Term *receiver = term_item(call, 0);
    if (!receiver || receiver->kind != TERM_NAME ||
        is_torch_level(format(cx, "x.%s", call->text), strlen(call->text) + 2))
        refuse_torch_level(cx, call->at);
    return call;
}

// `Tensor "f16[4, 8][8, 1]cuda:0"[num_users=1] =`, of which all but the last may be absent.
static Type take_type(Scan *scan) {
    const char *target = find_in_line(scan->at, "[target="), *equals = target;
    while (equals && equals > scan->at && *equals != '=')
        equals--;
    if (!equals || *equals != '=')
        fail_at(scan->cx, here(scan), FAIL_GRAPH,
                "syntax error: expected `= KIND[target=...]`; is this line cut off or wrapped?");
    const char *open = memchr(scan->at, '"', (size_t)(equals - scan->at));
    const char *close = open ? memchr(open + 1, '"', (size_t)(equals - open - 1)) : NULL;
    scan->at = equals + 1;
    if (!close)
        return (Type){0};
    return read_type(scan->cx,
                     term_new(scan->cx, TERM_STRING, location_in(scan->line, open),
                              arena_string(scan->cx, open + 1, (size_t)(close - open - 1))));
}

static void read_node(Reader *reader, Scan *scan) {
    Context *cx = reader->cx;
    Location at = location_in(scan->line, skip_blanks(scan->at));
    expect(scan, "%");
    const char *name = take_node_name(scan);
    expect(scan, ":");
    Type type = take_type(scan);
    const char *kind = take_name(scan);
    expect(scan, "[target=");
    if (!strcasecmp(kind, "placeholder")) {
        add_parameter(reader, name, at, type);
        return;
    }
    size_t length = strcspn(scan->at, "]\n");
    Term *value = term_new(cx, TERM_CALL, here(scan), name_copy(cx, scan->at, length));
    scan->at += length;
    expect(scan, "]");
    // A name that the Python form could not spell is refused here.
    if (parse_term(cx, format(cx, "_.%s", value->text), length + 2, value->at)->kind != TERM_NAME ||
        strpbrk(value->text, " \t\f#;"))
        fail_at(cx, value->at, FAIL_GRAPH, "expected a dotted name as the target");
    if (!strcmp(kind, "get_attr") || !strcmp(kind, "call_module"))
        value->text = format(cx, "self.%s", value->text);
    if (!strcmp(kind, "get_attr"))
        value->kind = TERM_NAME;
    else
        take_arguments(scan, value);
    if (!strcmp(kind, "call_method"))
        value = as_method(cx, value);
    if (!term_calls(value, "self._guards_fn"))
        add_node(reader, name, at, type, value->kind == TERM_CALL ? as_operator(cx, value) : value);
}

// A fragment writes `return %a,%b`.
static Term *read_return(Context *cx, Cursor cursor) {
    char *line = arena_string(cx, cursor.at, (size_t)(line_end(cursor.at) - cursor.at));
    if (!*skip_blanks(skip_blanks(line) + strlen("return")))
        return NULL;
    bool is_marked = strchr(line, '%');
    for (char *mark = line; (mark = strchr(mark, '%'));)
        *mark = ' ';
    Term *value =
        parse_statements(cx, line, strlen(line), (Location){cursor.line, 1}).items[0]->value;
    return is_marked && value->kind != TERM_LIST ? TERM(cx, TERM_LIST, value->at, NULL, value)
                                                 : value;
}

void read_percent(Reader *reader) {
    Cursor cursor = reader->body;
    for (skip_empty_lines(&cursor); *cursor.at; skip_line(&cursor), skip_empty_lines(&cursor)) {
        if (line_end(cursor.at) - cursor.at > MAX_LINE_BYTES)
            fail_at(reader->cx, location_in(cursor, cursor.at), FAIL_GRAPH,
                    "this line is over the limit of %d MB; split the node", MAX_LINE_BYTES >> 20);
        if (starts_with_word(skip_blanks(cursor.at), "return"))
            reader->graph->result = read_return(reader->cx, cursor);
        else
            read_node(reader, &(Scan){reader->cx, cursor, cursor.at});
    }
    if (!reader->graph->result && reader->listed->level != LEVEL_FRAGMENT)
        fail_at(reader->cx, reader->listed->at, FAIL_GRAPH,
                "this graph has no `return`; is its end cut off?");
}
