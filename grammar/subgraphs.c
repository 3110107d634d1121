// Subgraphs that are simply called: regions of no_grad and autocast, and invoke_subgraph. Their
// nodes take the place of the call, so nothing after the reader knows of them.
#include "grammar/reader.h"

enum { DEEPEST = 32 };

static const struct {
    const char *name;
    int subgraph, first_operand; // positions among the arguments
} callers[] = {
    {"higher_order.invoke_subgraph", 0, 2},
    {"higher_order.wrap_with_set_grad_enabled", 1, 2},
    {"higher_order.wrap_with_autocast", 4, 5},
};

typedef struct {
    Reader *root;
    Map taken;  // a name of the whole graph -> the last suffix that another of its spelling took
    Map bodies; // Listed -> a Frame to start from
    int64_t terms;
} Inliner;

// One call of a subgraph, or the graph itself.
typedef struct {
    const Listed *listed;
    const Graph *graph;
    const char *path; // from the root, as in "self.submod_1"
    int depth;
    bool is_autocast;
    Map renamed; // its names -> the Term that stands for each
    Map types;   // its names -> their Type
    Map parts;   // its names for subgraphs -> their attribute
} Frame;

// Each subgraph is read once, and its constants keep the first path that led to it.
static Frame frame_of(Inliner *inliner, const Listed *listed, const char *path) {
    Reader *root = inliner->root;
    const Frame *known = map_get(&inliner->bodies, listed);
    if (known)
        return *known;
    Reader reader = {root->cx, NEW(root->cx, Graph), root->listing, listed};
    open_graph(&reader);
    read_python(&reader);
    shorten_op_names(root->cx, reader.graph->result);
    find_definitions(root, reader.before, path);
    Frame frame = {listed, reader.graph, path};
    map_put(root->cx, &inliner->bodies, listed, CLONE(root->cx, frame));
    return frame;
}

static const char *fresh_name(Inliner *inliner, const char *name) {
    Context *cx = inliner->root->cx;
    int *suffix = names_get(&inliner->taken, name);
    const char *fresh = name;
    while (names_get(&inliner->taken, fresh))
        fresh = format(cx, "%s_%d", name, ++*suffix);
    names_put(cx, &inliner->taken, fresh, NEW(cx, int));
    return fresh;
}

// Under autocast, products narrow their operands and some other ops widen theirs. Which those are
// depends on the device, but the result's annotation tells.
static bool casts_operands(const Node *node) {
    static const char products[] =
        "linear matmul mm bmm mv addmm addmv addr addbmm baddbmm einsum tensordot bilinear "
        "linalg_vecdot prelu conv1d conv2d conv3d conv_transpose1d conv_transpose2d "
        "conv_transpose3d convolution _convolution scaled_dot_product_attention lstm_cell gru_cell "
        "rnn_tanh_cell rnn_relu_cell";
    const char *op = node->value->text;
    if (node->value->kind != TERM_CALL || node->type.kind != TYPE_TENSOR || !*op)
        return false;
    size_t length = strlen(op);
    if (is_one_of(op, length, products))
        return is_float(node->type.dtype);
    return node->type.dtype == DT_F32 && op[length - 1] != '_' && strcmp(op, "view") != 0;
}

// `term` in the names of the whole graph. With `cast`, its float tensors take that type's dtype.
static Term *translated(Inliner *inliner, const Frame *frame, Term *term, const Type *cast) {
    Context *cx = inliner->root->cx;
    if (!frame->depth)
        return term;
    if (++inliner->terms > MAX_PUNCTUATION)
        fail_at(cx, term->at, FAIL_GRAPH,
                "with its subgraphs, the graph has over the limit of %d operands; split it",
                MAX_PUNCTUATION);
    const Term *known = term->kind == TERM_NAME ? names_get(&frame->renamed, term->text) : NULL;
    Term *copy = CLONE(cx, *(known ? known : term));
    copy->items = (TermList){0};
    copy->at = term->at;
    if (!known && term->kind == TERM_NAME && starts_with(term->text, "self."))
        copy->text = format(cx, "%s%s", frame->path, term->text + strlen("self"));
    const char *dot = term->kind == TERM_CALL ? strchr(term->text, '.') : NULL;
    Term *receiver =
        dot ? names_get(&frame->renamed, arena_string(cx, term->text, (size_t)(dot - term->text)))
            : NULL;
    if (receiver)
        copy->text = format(cx, "%s%s", receiver->text, dot);
    EACH (item, term->items)
        term_add(cx, copy, translated(inliner, frame, *item, cast));
    const Type *type = known && cast ? names_get(&frame->types, term->text) : NULL;
    if (type && type->kind == TYPE_TENSOR && is_float(type->dtype) && type->dtype != DT_F64 &&
        type->dtype != cast->dtype) {
        const char *dtype = format(cx, "torch.%s", dtype_info(cast->dtype)->torch_name);
        copy->keyword = NULL;
        copy = TERM(cx, TERM_CALL, term->at, "to", copy, term_new(cx, TERM_NAME, term->at, dtype));
    }
    copy->keyword = term->keyword;
    return copy;
}

static void define(Inliner *inliner, Frame *frame, const Node *node, Term *value) {
    Context *cx = inliner->root->cx;
    const char *name = frame->depth ? fresh_name(inliner, node->name) : node->name;
    names_put(cx, &frame->renamed, node->name, term_new(cx, TERM_NAME, node->at, name));
    names_put(cx, &frame->types, node->name, &node->type);
    append_node(inliner->root, (Node){name, node->at, node->type, value});
}

static void add_nodes(Inliner *inliner, Frame *frame);

// Adds the nodes of the subgraph that `call` runs, and returns its result.
static Term *inlined(Inliner *inliner, const Frame *outer, Term *call, int caller) {
    Context *cx = inliner->root->cx;
    const Term *named = term_item(call, callers[caller].subgraph);
    const char *attribute =
        named && named->kind == TERM_NAME ? names_get(&outer->parts, named->text) : NULL;
    const int *number = attribute ? names_get(&outer->listed->subgraphs, attribute) : NULL;
    if (!number)
        fail_at(cx, call->at, FAIL_GRAPH,
                "the text does not hold the subgraph that this calls; print the graph with "
                "print_readable(), and keep its nested classes");
    if (outer->depth == DEEPEST)
        fail_at(cx, call->at, FAIL_GRAPH, "subgraphs nest over %d deep here", DEEPEST);
    Frame frame = frame_of(inliner, &inliner->root->listing.items[*number],
                           format(cx, "%s.%s", outer->path, attribute));
    frame.depth = outer->depth + 1;
    frame.is_autocast = outer->is_autocast;
    if (term_calls(call, "higher_order.wrap_with_autocast"))
        frame.is_autocast =
            call->items.items[2]->kind == TERM_BOOL && call->items.items[2]->value.i;
    int first = callers[caller].first_operand;
    const Term *packed = term_item(call, first);
    TermList operands = packed && packed->kind == TERM_LIST
                            ? packed->items
                            : (TermList){call->items.items + first, call->items.count - first};
    if (operands.count != frame.graph->parameters.count)
        fail_at(cx, call->at, FAIL_GRAPH, "this passes %d operands, but '%s' takes %d",
                MAX(operands.count, 0), attribute, frame.graph->parameters.count);
    for (int i = 0; i < operands.count; i++) {
        const Parameter *parameter = &frame.graph->parameters.items[i];
        Term *operand = translated(inliner, outer, operands.items[i], NULL);
        if (operand->kind == TERM_NAME)
            names_put(cx, &frame.renamed, parameter->name, operand);
        else
            define(inliner, &frame, &(Node){parameter->name, parameter->at}, operand);
        names_put(cx, &frame.types, parameter->name, &parameter->type);
    }
    add_nodes(inliner, &frame);
    return translated(inliner, &frame, frame.graph->result, NULL);
}

static int caller_of(const Node *node) {
    int caller = COUNT_OF(callers) - 1;
    while (caller >= 0 && !term_calls(node->value, callers[caller].name))
        caller--;
    return caller;
}

static void add_nodes(Inliner *inliner, Frame *frame) {
    EACH (node, frame->graph->nodes) {
        Term *value = node->value;
        if (value->kind == TERM_NAME && starts_with(value->text, "self."))
            names_put(inliner->root->cx, &frame->parts, node->name, value->text + strlen("self."));
        int caller = caller_of(node);
        const Type *cast = frame->is_autocast && casts_operands(node) ? &node->type : NULL;
        define(inliner, frame, node,
               caller < 0 ? translated(inliner, frame, value, cast)
                          : inlined(inliner, frame, value, caller));
    }
}

void inline_subgraphs(Reader *reader) {
    Context *cx = reader->cx;
    Graph outer = *reader->graph;
    if (!ANY(node, outer.nodes, caller_of(node) >= 0))
        return;
    Inliner inliner = {reader};
    EACH (parameter, outer.parameters)
        names_put(cx, &inliner.taken, parameter->name, NEW(cx, int));
    EACH (node, outer.nodes)
        names_put(cx, &inliner.taken, node->name, NEW(cx, int));
    reader->graph->nodes.items = NULL;
    reader->graph->nodes.count = reader->graph->nodes.capacity = 0;
    add_nodes(&inliner, &(Frame){reader->listed, &outer, "self"});
}
