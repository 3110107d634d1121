// A graph starts at `def forward(` or at a `%name : ...` line, wherever in the line that is unless
// in a string, and runs to its `return`. The calls on the way tell its level.
#include "grammar/find.h"

enum { LONGEST_PREFIX = 500, LONGEST_TITLE = 80, MOST_PROCESSES = 64 };

typedef struct {
    Context *cx;
    Listing listing;
    Listed unprinted; // the first function that looks written by hand
    const char *title, *class_name;
    const char *previous; // the last line with any text
    Map attributes;       // that the last graph and its subgraphs read from `self`
    Map classes;          // the name of a class -> the index of its graph
    Map built;            // the next graph's subgraphs, as its `__init__` names them
    IntList nest;         // the last graph, after those that it is nested in
    int64_t budget;       // bytes that may still be scanned
} Finder;

// What a function's lines have shown.
typedef struct {
    bool has_aten, has_frees, has_types, has_placeholder;
} Evidence;

const char *level_name(Level level) {
    static const char *const names[] = {"subgraph", "torch", "fragment", "aten"};
    return names[level];
}

bool is_torch_level(const char *name, size_t length) {
    static const char *const spaces[] = {
        "torch.ops.",       "aten.",       "prims.",     "math.",        "torch.sym_",
        "torch._sym_",      "operator.",   "self.",      "fx_pytree.",   "pytree.",
        "torch._inductor.", "executorch.", "_operator.", "torch.device", "torch.fx.experimental.",
        "args_list."};
    for (int i = 0; i < COUNT_OF(spaces); i++)
        if (starts_with(name, spaces[i]))
            return false;
    const char *dot = memchr(name, '.', length);
    return dot && !is_one_of(dot + 1, length - (size_t)(dot + 1 - name), "size stride numel");
}

static const char *title_copy(Context *cx, const char *start, const char *end) {
    char *title = arena_string(cx, start, (size_t)MIN(end - start, LONGEST_TITLE));
    for (char *c = title; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    return title;
}

// Whether `at` lies in a string of one line, as JSON and repr() write them. One that is cut off
// shows itself by an escaped line break. A quote after a letter may be an apostrophe.
static bool is_quoted(const char *line, const char *at) {
    const char *first = line + strcspn(line, "\"'\n");
    if (first < at && find_in_line(at, "\\n"))
        return true;
    for (const char *open = first; open < at; open += 1 + strcspn(open + 1, "\"'\n")) {
        if (open[1] == *open && open[2] == *open) {
            open += 2;
        } else if (open == line || !name_length(open - 1, false)) {
            const char *close = open + 1;
            while (*close != *open && !strchr("\n", *close))
                close += *close == '\\' && !strchr("\n", close[1]) ? 2 : 1;
            if (*close != *open || close > at)
                return *close == *open;
            open = close;
        }
    }
    return false;
}

// "===== Forward graph 0 =====", the kind of a TORCH_TRACE record, or the name of a class.
static void notice_names(Finder *finder, const char *line) {
    static const char artifact[] = "{\"artifact\": {\"name\": \"";
    const char *start, *end;
    if ((start = find_in_line(line, "===== ")) && (end = find_in_line(start + 6, " ====="))) {
        finder->title = title_copy(finder->cx, start + 6, end);
    } else if (find_in_line(line, "\"has_payload\"") && (start = find_in_line(line, "{\""))) {
        start += starts_with(start, artifact) ? strlen(artifact) : 2;
        finder->title = title_copy(finder->cx, start, start + strcspn(start, "\"\n"));
    } else if ((start = find_in_line(line, "class ")) &&
               (end = find_in_line(start + 6, "(torch.nn.Module)")) && !is_quoted(line, start)) {
        finder->class_name = title_copy(finder->cx, start + 6, end);
    }
}

// A repro file defines a subgraph's class first, and later has `self.part = part_0()`.
static void notice_instance(Finder *finder, const char *line) {
    const char *attribute = finder->classes.count ? find_in_line(line, "self.") : NULL;
    size_t length = attribute ? name_length(attribute += strlen("self."), false) : 0;
    if (!length || !starts_with(attribute + length, " = "))
        return;
    Context *cx = finder->cx;
    const char *class = attribute + length + strlen(" = "),
               *end = class + name_length(class, false);
    const int *index =
        starts_with(end, "()") ? names_get(&finder->classes, title_copy(cx, class, end)) : NULL;
    if (!index)
        return;
    finder->listing.items[*index].level = LEVEL_SUBGRAPH;
    names_put(cx, &finder->built, arena_string(cx, attribute, length), index);
}

// The name of the function that a line calls, or NULL.
static const char *callee_in(const char *content, Form form) {
    const char *mark =
        find_in_line(content, form == FORM_PERCENT ? "call_function[target=" : " = ");
    if (form == FORM_PERCENT)
        return mark ? mark + strlen("call_function[target=") : NULL;
    mark = mark ? mark + strlen(" = ") : content;
    return mark[name_length(mark, true)] == '(' ? mark : NULL;
}

static void notice_attribute(Finder *finder, const char *content) {
    const char *name = find_in_line(content, "self.");
    size_t length = name ? name_length(name += strlen("self."), false) : 0;
    if (length && length <= LONGEST_TITLE)
        names_put(finder->cx, &finder->attributes, arena_string(finder->cx, name, length), name);
}

static void notice_statement(Finder *finder, Listed *graph, Evidence *seen, Cursor cursor,
                             const char *content) {
    graph->statements++;
    for (const char *at = content; *at && *at != '\n'; at++)
        graph->punctuation +=
            *at < '0' ? *at > ' ' && *at != '.' : strchr(";<>@[^{|~", *at) != NULL;
    seen->has_aten |= find_in_line(content, "ops.aten.") || find_in_line(content, "ops.prims.");
    seen->has_frees |= find_in_line(content, ";  ") && find_in_line(content, " = None");
    const char *type = find_in_line(content, ": \"");
    seen->has_types |=
        type && (starts_with(type + 3, "Sym(") || type[3 + name_length(type + 3, false)] == '[');
    seen->has_placeholder |= find_in_line(content, "= placeholder[") != NULL;
    notice_attribute(finder, content);
    const char *callee = callee_in(content, graph->form);
    if (!graph->torch_call.line && callee && is_torch_level(callee, name_length(callee, true)))
        graph->torch_call = location_in(cursor, callee);
}

static bool is_percent_line(const char *at) {
    size_t length = *at == '%' ? name_length(at + 1, false) : 0;
    return length && *skip_blanks(at + 1 + length) == ':' && find_in_line(at, "[target=");
}

static Evidence scan_graph(Finder *finder, Listed *graph) {
    Evidence seen = {0};
    Cursor cursor = graph->start;
    for (; *cursor.at && !graph->is_complete; skip_line(&cursor)) {
        finder->budget -= line_end(cursor.at) - cursor.at + 1;
        const char *content = line_content(graph->prefix, cursor.at);
        if (!content || strchr("#\n", *content))
            continue;
        graph->is_complete = starts_with_word(content, "return");
        bool is_outside = graph->form == FORM_PERCENT ? *content != '%'
                                                      : cursor.at != graph->start.at &&
                                                            find_in_line(content, "def forward");
        if (is_outside && !graph->is_complete)
            break;
        notice_statement(finder, graph, &seen, cursor, content);
    }
    graph->end = cursor;
    if (finder->budget < 0)
        fail_at(finder->cx, graph->at, FAIL_GRAPH,
                "too many graphs are interleaved here; keep the lines of one process");
    return seen;
}

// Dynamo names an input for its source: L_x_, l_self_weight_.
static bool has_dynamo_input(const char *head) {
    for (const char *at = head; *at && *at != '\n'; at++) {
        if (!strchr("( %=", *at) || (at[1] != 'L' && at[1] != 'l') || at[2] != '_')
            continue;
        size_t length = name_length(at + 1, false);
        if (length > 3 && at[length] == '_')
            return true;
    }
    return false;
}

static bool is_subgraph(const Finder *finder, const Listed *graph) {
    if (graph->form != FORM_PYTHON || !finder->class_name || !finder->listing.count)
        return false;
    if (names_get(&finder->attributes, finder->class_name))
        return true;
    const Listed *last = &finder->listing.items[finder->listing.count - 1];
    enum { NEAR_LINES = 8 };
    int deeper = graph->at.column - last->at.column;
    return (deeper > 0 || (!deeper && last->level == LEVEL_SUBGRAPH)) &&
           graph->start.line < last->end.line + NEAR_LINES &&
           !is_one_of(finder->class_name, strlen(finder->class_name),
                      "GraphModule Repro <lambda> joint_helper inner_f");
}

// Gives the graph that was just listed to the one that it is nested in.
static void place_graph(Finder *finder, const char *class_name, bool is_nested) {
    Listed *graphs = finder->listing.items;
    IntList *nest = &finder->nest;
    int index = finder->listing.count - 1;
    const int *kept = CLONE(finder->cx, index);
    while (
        nest->count > is_nested &&
        (!is_nested || graphs[nest->items[nest->count - 1]].at.column >= graphs[index].at.column))
        nest->count--;
    if (class_name)
        names_put(finder->cx,
                  is_nested ? &graphs[nest->items[nest->count - 1]].subgraphs : &finder->classes,
                  class_name, kept);
    PUSH(finder->cx, *nest, index);
}

static void add_graph(Finder *finder, Form form, Cursor cursor, const char *head) {
    Context *cx = finder->cx;
    Listed graph = {.form = form,
                    .prefix = prefix_before(cursor, head),
                    .start = cursor,
                    .at = location_in(cursor, head),
                    .subgraphs = finder->built};
    finder->built = (Map){0};
    graph.is_commented = graph.prefix.length && graph.prefix.start[graph.prefix.length - 1] == '#';
    bool is_nested = is_subgraph(finder, &graph);
    if (!is_nested)
        finder->attributes = (Map){0};
    Evidence seen = scan_graph(finder, &graph);
    bool is_from_dynamo = !seen.has_aten && has_dynamo_input(head);
    bool is_fragment = form == FORM_PERCENT && !seen.has_placeholder &&
                       !find_in_line(finder->previous, "graph():");
    graph.level = is_nested                                 ? LEVEL_SUBGRAPH
                  : is_fragment                             ? LEVEL_FRAGMENT
                  : graph.torch_call.line || is_from_dynamo ? LEVEL_TORCH
                                                            : LEVEL_ATEN;
    const char *title = is_nested || !finder->title ? finder->class_name : finder->title;
    graph.title = title && form == FORM_PYTHON ? title : "";
    bool is_typed = seen.has_types && (graph.is_complete || !graph.is_commented);
    if (form == FORM_PERCENT || seen.has_aten || seen.has_frees || is_typed) {
        PUSH(cx, finder->listing, graph);
        place_graph(finder, finder->class_name, is_nested);
    } else if (!finder->unprinted.start.at) {
        finder->unprinted = graph;
    }
    finder->title = finder->class_name = NULL;
    if (finder->listing.count > MAX_GRAPHS)
        fail_at(cx, graph.at, FAIL_GRAPH,
                "the text holds over the limit of %d graphs; cut one out of it", MAX_GRAPHS);
}

static const char *python_head(const char *line) {
    const char *head = find_in_line(line, "def forward");
    if (!head || *skip_blanks(head + strlen("def forward")) != '(' ||
        memmem(line, (size_t)(head - line), "code: ", strlen("code: ")) || is_quoted(line, head))
        return NULL;
    return head;
}

static bool is_listed(const Finder *finder, const char *line) {
    const Listing *listing = &finder->listing;
    for (int i = listing->count - 1; i >= MAX(listing->count - MOST_PROCESSES, 0); i--) {
        const Listed *graph = &listing->items[i];
        const char *content = line < graph->end.at ? line_content(graph->prefix, line) : NULL;
        if (content && strchr("%#", *content))
            return true;
    }
    return false;
}

// Logs and errors also quote single nodes, after a word: "lowering %add : ...".
static const char *percent_head(const Finder *finder, const char *line) {
    const char *end = line + MIN(line_end(line) - line, LONGEST_PREFIX), *head = line;
    while ((head = memchr(head, '%', (size_t)(end - head))) && !is_percent_line(head))
        head++;
    if (!head || is_quoted(line, head) || is_listed(finder, line))
        return NULL;
    bool follows_word = head > line + 1 && name_length(head - 2, false);
    return !follows_word || find_in_line(finder->previous, "graph():") ? head : NULL;
}

static _Noreturn void explain_absence(Context *cx) {
    static const struct {
        const char *sign, *message;
    } guesses[] = {
        {"@triton", "this is Inductor's output, with Triton code but no graph; give fxcc "
                    "fx_graph_runnable.py from TORCH_COMPILE_DEBUG=1, or the log of "
                    "TORCH_LOGS=post_grad_graphs"},
        {"async_compile", "this is Inductor's output, with kernels but no graph; give fxcc "
                          "fx_graph_runnable.py from TORCH_COMPILE_DEBUG=1, or the log of "
                          "TORCH_LOGS=post_grad_graphs"},
        {"):\\n",
         "the graph here is inside a string; print the string, so that each statement has a line"},
        {"call_function ", "this is the table of print_tabular(), which leaves out what a graph "
                           "needs; print it with print_readable()"},
        {"", "found no `def forward(...)` and no `%name : ...` lines; give fxcc a graph as "
             "PyTorch prints it, as with TORCH_LOGS=aot_graphs"},
    };
    int guess = 0;
    while (!strstr(cx->source.text, guesses[guess].sign))
        guess++;
    fail_at(cx, ((Location){1, 1}), FAIL_GRAPH, "%s", guesses[guess].message);
}

Listing find_graphs(Context *cx) {
    enum { RESCANS = 8, SPARE_BYTES = 64 << 20 };
    Finder finder = {.cx = cx,
                     .previous = "",
                     .budget = RESCANS * (int64_t)strlen(cx->source.text) + SPARE_BYTES};
    for (Cursor cursor = {cx->source.text, 1}; *cursor.at; skip_line(&cursor)) {
        if (strchr("\n", *skip_blanks(cursor.at)))
            continue;
        const char *head = python_head(cursor.at);
        if (head && head - cursor.at <= LONGEST_PREFIX)
            add_graph(&finder, FORM_PYTHON, cursor, head);
        else if ((head = percent_head(&finder, cursor.at)))
            add_graph(&finder, FORM_PERCENT, cursor, head);
        else
            notice_names(&finder, cursor.at);
        notice_instance(&finder, cursor.at);
        finder.previous = cursor.at;
    }
    if (!finder.listing.count && !finder.unprinted.start.at)
        explain_absence(cx);
    if (!finder.listing.count)
        PUSH(cx, finder.listing, finder.unprinted);
    return finder.listing;
}

// A graph that is commented out yields to one that is not.
static int merit(const Listed *graph) {
    return 2 * (int)graph->level + (graph->level == LEVEL_FRAGMENT || !graph->is_commented);
}

int default_graph(Listing listing) {
    int best = 0;
    for (int i = 1; i < listing.count; i++)
        if (merit(&listing.items[i]) >= merit(&listing.items[best]))
            best = i;
    return best;
}
