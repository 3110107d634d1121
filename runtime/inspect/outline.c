// A graph's statements and what each reads, for tools that show a graph or cut pieces from it.
#include "ir/map.h"
#include "runtime/program.h"

#include <string.h>

typedef struct {
    const fxcc_program *program;
    fxcc_outline **result;
    Map defined; // name -> the index of its latest entry
    VEC(const fxcc_outline_entry *) entries;
} Outlining;

static bool changes_operand(const char *op) {
    size_t length = strlen(op);
    return length > 1 && op[length - 1] == '_' && op[length - 2] != '_';
}

static void survey(Context *cx, const Map *defined, const Term *term, IntList *operands,
                   int *mutates) {
    const char *name = term->kind == TERM_NAME ? term->text : NULL;
    // In `x.size(0)`, x is read.
    if (term->kind == TERM_CALL && strchr(term->text, '.'))
        name = arena_string(cx, term->text, strcspn(term->text, "."));
    const int *entry = name ? names_get(defined, name) : NULL;
    if (entry)
        PUSH(cx, *operands, *entry);
    *mutates |= term->spelling || (term->kind == TERM_CALL && changes_operand(term->text));
    EACH (item, term->items)
        survey(cx, defined, *item, operands, mutates);
}

static void add_entry(Context *cx, Outlining *job, const char *name, Location at, const char *text,
                      const Term *value) {
    IntList operands = {0};
    int mutates = 0;
    if (value)
        survey(cx, &job->defined, value, &operands, &mutates);
    name = name ? format(cx, "%s", name) : NULL;
    if (name)
        names_put(cx, &job->defined, name, arena_copy(cx, &job->entries.count, 1, sizeof(int)));
    fxcc_outline_entry entry = {name, at.line, text, operands.items, operands.count, mutates};
    PUSH(cx, job->entries, CLONE(cx, entry));
}

static void make_outline(Context *outer, void *data) {
    Outlining *job = data;
    require_argument(outer, job->result, "the place for the outline");
    require_argument(outer, job->program, "the program");
    Context *cx;
    fxcc_outline *outline = result_new(outer, sizeof *outline, &cx);
    ON_FAILURE(outer, result_free, outline);
    const Graph *graph = program_graph(cx, job->program);
    EACH (parameter, graph->parameters)
        add_entry(cx, job, parameter->name, parameter->at, declaration_text(cx, parameter), NULL);
    EACH (node, graph->nodes)
        add_entry(cx, job, node->name, node->at, statement_text(cx, node), node->value);
    TermList results = graph_results(cx, graph);
    EACH (result, results)
        add_entry(cx, job, NULL, (*result)->at, term_text(cx, *result), *result);
    *outline = (fxcc_outline){job->entries.items, job->entries.count, graph->parameters.count,
                              results.count};
    *job->result = outline;
}

fxcc_status fxcc_program_outline(const fxcc_program *program, fxcc_outline **outline,
                                 fxcc_error **error) {
    if (outline)
        *outline = NULL;
    return api_call(make_outline, &(Outlining){program, outline}, error);
}

void fxcc_outline_free(fxcc_outline *outline) {
    result_free(outline);
}
