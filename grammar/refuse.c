// The kinds of graph that fxcc cannot compile whatever their types, each with the way forward.
#include "grammar/reader.h"

#define SUBGRAPHS                                                                                  \
    "runs a subgraph or a kernel of its own, and fxcc compiles straight-line ATen graphs; split "  \
    "the graph there (--graph N picks a subgraph that the file prints)"
#define SUBMODULE                                                                                  \
    "calls a submodule, so this is a torch-level graph; print the ATen graph with "                \
    "TORCH_LOGS=aot_graphs, or pick a subgraph that the file prints with --graph N"
#define COLLECTIVE                                                                                 \
    "is a collective op, and fxcc compiles for one GPU; split the graph there, and communicate "   \
    "between the parts"
#define DATA_DEPENDENT                                                                             \
    "gives a data-dependent size or number, and fxcc must know those before it launches; split "   \
    "the graph there, and pass the result in"

// A name that ends in a dot is a namespace.
static const struct {
    const char *name, *why;
} impossible[] = {
    {"higher_order.", SUBGRAPHS},
    {"self.", SUBMODULE},
    {"_c10d_functional.", COLLECTIVE},
    {"_c10d_functional_autograd.", COLLECTIVE},
    {"c10d_functional.", COLLECTIVE},
    {"c10d.", COLLECTIVE},
    {"_dtensor.", COLLECTIVE},
    {"symm_mem.", COLLECTIVE},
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

void refuse_torch_level(Context *cx, Location at) {
    fail_at(cx, at, FAIL_UNSUPPORTED,
            "this is a torch-level graph, from before PyTorch lowers it to ATen ops; print the "
            "ATen graph with TORCH_LOGS=aot_graphs or TORCH_LOGS=post_grad_graphs");
}

static void check_term(Context *cx, const Term *term) {
    for (int i = 0; term->kind == TERM_CALL && i < COUNT_OF(impossible); i++) {
        const char *name = impossible[i].name;
        if (strchr(name, '.') ? starts_with(term->text, name) : !strcmp(term->text, name))
            fail_at(cx, term->at, FAIL_UNSUPPORTED, "'%s' %s", term->text, impossible[i].why);
    }
    if (term_calls(term, "slice") && term->items.count && term->items.items[0]->kind == TERM_NONE)
        refuse_torch_level(cx, term->at);
    EACH (item, term->items)
        check_term(cx, *item);
}

void refuse_impossible(Reader *reader) {
    EACH (node, reader->graph->nodes)
        check_term(reader->cx, node->value);
}
