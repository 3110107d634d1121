// Refuses graphs from before PyTorch lowers them to ATen.
#include "grammar/reader.h"

void refuse_torch_level(Context *cx, Location at) {
    fail_at(cx, at, FAIL_UNSUPPORTED,
            "this is a torch-level graph, from before PyTorch lowers it to ATen ops; print the "
            "ATen graph with TORCH_LOGS=aot_graphs or TORCH_LOGS=post_grad_graphs");
}

static void check_term(Context *cx, const Term *term) {
    if (term_calls(term, "slice") && term->items.count && term->items.items[0]->kind == TERM_NONE)
        refuse_torch_level(cx, term->at);
    EACH (item, term->items)
        check_term(cx, *item);
}

void accept_nodes(Reader *reader) {
    EACH (node, reader->graph->nodes) {
        check_term(reader->cx, node->value);
        const GivenType *given = names_get(&reader->given, node->name);
        if (given && !given->is_fallback &&
            (node->value->spelling || node->value->kind == TERM_INDEX))
            give_node_type(reader, node);
    }
    if (reader->accepted)
        *reader->accepted = reader->graph;
}
