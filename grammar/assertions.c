// An export checks its data with `item` and with masks, as in `x[mask].numel() == n`. Where only
// assertions read such numbers, the results need none of them, and they are left out.
#include "grammar/reader.h"

// PyTorch names the sizes that depend on data u0, u1 and so on.
static bool is_unbacked(const Term *size) {
    return (size->kind == TERM_NAME && size->text[0] == 'u' && size->text[1] &&
            !size->text[1 + strspn(size->text + 1, "0123456789")]) ||
           ANY(item, size->items, is_unbacked(*item));
}

static bool reads_any(const Map *names, const Term *term) {
    return (term->kind == TERM_NAME && names_get(names, term->text)) ||
           ANY(item, term->items, reads_any(names, *item));
}

static bool needs_data(const Map *found, const Node *node) {
    const char *op = node->value->kind == TERM_CALL ? node->value->text : "";
    return is_one_of(op, strlen(op), "item _local_scalar_dense _assert_async") ||
           (is_one_of(op, strlen(op), "index nonzero masked_select") &&
            ANY(size, node->type.sizes, is_unbacked(*size))) ||
           reads_any(found, node->value);
}

void drop_data_assertions(Reader *reader) {
    Context *cx = reader->cx;
    Graph *graph = reader->graph;
    if (ANY(input, graph->parameters, ANY(size, input->type.sizes, is_unbacked(*size))))
        return;
    Map found = {0};
    EACH (node, graph->nodes)
        if (needs_data(&found, node))
            names_put(cx, &found, node->name, node);
    if (!found.count)
        return;
    Map live = live_names(cx, graph);
    if (ANY(node, graph->nodes,
            names_get(&found, node->name) &&
                (names_get(&live, node->name) || mutates(node->value))))
        return;
    int kept = 0;
    for (int i = 0; i < graph->nodes.count; i++) {
        Node node = graph->nodes.items[i];
        if (!names_get(&found, node.name)) {
            graph->nodes.items[kept++] = node;
        } else if (kept == i) {
            cx->at = node.at;
            warn(cx, "this serves an assertion about the data, which fxcc does not check");
        }
    }
    graph->nodes.count = kept;
}
