// Finds every op of a graph that cannot be compiled, so that one refusal lists them all.
#include "passes/lower/external.h"
#include "passes/passes.h"

#include <string.h>

#define SUBGRAPHS                                                                                  \
    "runs a subgraph, and fxcc compiles straight-line ATen graphs; split the graph there "         \
    "(--graph "                                                                                    \
    "N picks a subgraph that the file prints)"
#define SUBMODULE                                                                                  \
    "calls a submodule, so this is a torch-level graph; print the ATen graph with "                \
    "TORCH_LOGS=aot_graphs, or pick a subgraph that the file prints with --graph N"

// What no types or sizes would make compilable. A name that ends in a dot is a namespace.
static const struct {
    const char *name, *why;
} impossible[] = {
    {"higher_order.", SUBGRAPHS},
    {"self.", SUBMODULE},
    {"_local_scalar_dense", DATA_DEPENDENT},
    {"item", DATA_DEPENDENT},
    {"nonzero", DATA_DEPENDENT},
    {"argwhere", DATA_DEPENDENT},
    {"masked_select", DATA_DEPENDENT},
    {"bincount", DATA_DEPENDENT},
    {"_unique", DATA_DEPENDENT},
    {"_unique2", DATA_DEPENDENT},
    {"unique_dim", DATA_DEPENDENT},
    {"unique_consecutive", DATA_DEPENDENT},
};

static const char *why_impossible(const char *op) {
    for (int i = 0; i < COUNT_OF(impossible); i++) {
        const char *name = impossible[i].name;
        if (strchr(name, '.') ? !strncmp(op, name, strlen(name)) : !strcmp(op, name))
            return impossible[i].why;
    }
    return NULL;
}

typedef struct {
    const char *name;
    bool is_external;
    Location at;
    IntList later_lines;
} Cause;

typedef struct {
    Lowering *lowering;
    const Hosting *hosting;
    Map defined, by_name;
    VEC(Cause *) causes;
} Survey;

static void add_cause(Survey *survey, const char *name, bool is_external, Location at) {
    Context *cx = survey->lowering->cx;
    Cause *cause = names_get(&survey->by_name, name);
    if (cause) {
        PUSH(cx, cause->later_lines, at.line);
        return;
    }
    cause = CLONE(cx, (Cause){name, is_external, at});
    names_put(cx, &survey->by_name, name, cause);
    PUSH(cx, survey->causes, cause);
}

static void survey_term(Survey *survey, const Term *term) {
    Lowering *lowering = survey->lowering;
    if (names_device(term))
        return;
    EACH (item, term->items)
        survey_term(survey, *item);
    if (term->kind != TERM_CALL)
        return;
    const char *name = term->text, *dot = term->spelling ? NULL : strchr(name, '.');
    if (dot && names_get(&survey->defined, arena_string(lowering->cx, name, (size_t)(dot - name))))
        name = dot + 1;
    const Hosting *hosting = survey->hosting;
    if (is_external(lowering, term)) {
        name = external_name(lowering, term);
        if (name && hosting && !(hosting->serves && hosting->serves(hosting->data, name)))
            add_cause(survey, name, true, term->at);
    } else if (!op_is_known(lowering, name) && !is_number_function(name)) {
        add_cause(survey, name, false, term->at);
    }
}

static const char *lines_text(Context *cx, IntList lines) {
    enum { MOST_LINES = 5 };
    Text text = {0};
    for (int i = 0; i < MIN(lines.count, MOST_LINES); i++)
        text_printf(cx, &text, "%s%d", i ? ", " : "", lines.items[i]);
    if (lines.count > MOST_LINES)
        text_printf(cx, &text, " and %d more", lines.count - MOST_LINES);
    return lines.count ? format(cx, " (also on line%s %s)", lines.count > 1 ? "s" : "", text.data)
                       : "";
}

void report_unhosted(Context *cx, const char *name, const char *also) {
    report(cx, FAIL_UNSUPPORTED,
           "'%s' is a %s op%s, whose code fxcc does not have; run it with --stand-in, or from a C "
           "host that calls fxcc_instance_register",
           name, strstr(name, "c10d") ? "collective" : "custom", also);
}

static void report_cause(Context *cx, const Cause *cause) {
    const char *also = lines_text(cx, cause->later_lines), *why = why_impossible(cause->name);
    cx->at = cause->at;
    if (cause->is_external)
        report_unhosted(cx, cause->name, also);
    else if (why)
        report(cx, FAIL_UNSUPPORTED, "'%s'%s %s", cause->name, also, why);
    else
        report(cx, FAIL_UNSUPPORTED,
               "the op '%s' is not supported%s; decompose it in PyTorch, or split the graph there",
               cause->name, also);
}

static void report_causes(Lowering *lowering, const Hosting *hosting) {
    Context *cx = lowering->cx;
    const Graph *graph = lowering->plan->graph;
    Survey survey = {lowering, hosting};
    EACH (parameter, graph->parameters)
        names_put(cx, &survey.defined, parameter->name, parameter);
    EACH (node, graph->nodes) {
        survey_term(&survey, node->value);
        names_put(cx, &survey.defined, node->name, node);
    }
    if (graph->result)
        survey_term(&survey, graph->result);
    EACH (node, graph->nodes)
        if (is_external(lowering, node->value))
            report_untyped_results(lowering, node);
    EACH (cause, survey.causes)
        report_cause(cx, *cause);
}

void require_known_ops(Lowering *lowering) {
    report_causes(lowering, NULL);
    if (lowering->cx->failure)
        escape(lowering->cx);
}

void report_refusals(Context *cx, const Graph *graph, const Hosting *hosting) {
    report_causes(&(Lowering){.cx = cx, .plan = &(Plan){.graph = graph}, .node = -1}, hosting);
    cx->at = (Location){0};
}

static bool is_foreign(const Term *term) {
    return (term->kind == TERM_CALL && (term->spelling || why_impossible(term->text))) ||
           ANY(item, term->items, is_foreign(*item));
}

bool has_foreign_ops(const Graph *graph) {
    return ANY(node, graph->nodes, is_foreign(node->value));
}
