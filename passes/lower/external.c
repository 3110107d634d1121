// Custom ops, bare or inside PyTorch's wrappers. The host's function is called as eager would call
// the op, but changes copies: update_in_place removes those that end up in an input again.
#include "passes/lower/external.h"

#include <string.h>

#define OPS "torch.ops."

enum { MOST_RESULTS = 1024 };

// A call in the making.
typedef struct {
    Lowering *lowering;
    const Node *node;
    const char *name;
    ValueList args;
    Map written; // tensors
} External;

typedef struct {
    const Map *written;
    ViewList views[2]; // the inputs and the outputs
} Operands;

static bool is_copied(const Lowering *lowering, const Buffer *buffer) {
    KernelList kernels = lowering->plan->kernels;
    for (int at = kernels.count; at-- > 0 && kernel_node(kernels.items[at]) == lowering->node;)
        if (kernels.items[at]->stores.count && kernels.items[at]->stores.items->buffer == buffer)
            return true;
    return false;
}

static Argument argument_of(Lowering *lowering, Operands *operands, Value value, bool is_result) {
    static const ArgumentKind kinds[] = {[VALUE_TENSOR] = ARGUMENT_TENSOR,
                                         [VALUE_NUMBER] = ARGUMENT_NUMBER,
                                         [VALUE_LIST] = ARGUMENT_LIST,
                                         [VALUE_DTYPE] = ARGUMENT_DTYPE,
                                         [VALUE_WORD] = ARGUMENT_STRING};
    Context *cx = lowering->cx;
    Argument argument = {kinds[value.kind], value.keyword ? value.keyword : "",
                         .number = value.number, value.word, value.dtype};
    EACH (item, value.items) {
        Argument part = argument_of(lowering, operands, *item, is_result);
        PUSH(cx, argument.items, part);
    }
    if (!value.tensor)
        return argument;
    require_current(cx, value.tensor->storage);
    View view = tensor_view(tensor_copy_view(cx, value.tensor));
    argument.is_written = is_result || map_get(operands->written, value.tensor);
    argument.slot = operands->views[argument.is_written].count;
    PUSH(cx, operands->views[argument.is_written], view);
    if (argument.is_written && !is_result && is_copied(lowering, view.buffer))
        PUSH(cx, operands->views[0], view);
    return argument;
}

void add_external(Lowering *lowering, const char *name, ValueList args, Value results,
                  const Map *written) {
    Context *cx = lowering->cx;
    Operands operands = {written};
    if (results.kind != VALUE_LIST)
        results = list_value(cx, &results, results.kind != VALUE_NONE);
    Argument given = argument_of(lowering, &operands, (Value){VALUE_LIST, .items = args}, false);
    Argument made = argument_of(lowering, &operands, results, true);
    Routine *call =
        external_new(cx, name, operands.views[0].count, operands.views[1].count, lowering->node);
    *call->arguments = given;
    *call->results = made;
    View *next = call->operands;
    for (int side = 0; side < 2; side++)
        EACH (view, operands.views[side])
            *next++ = *view;
    PUSH(cx, lowering->plan->kernels, kernel_calling(cx, call));
}

// Results

static Value result_of(Lowering *lowering, const Node *node, int depth);

// New tensors for the items of the node from `first` up to `end`. One that no line picks is None.
static Value items_of(Lowering *lowering, const Node *node, int first, int end, int depth) {
    Value list = {VALUE_LIST};
    EACH (item, readers_of(lowering, node)->items) {
        const Term *index = (*item)->value->items.items[1];
        if (index->kind != TERM_INT || index->value.i < first || index->value.i >= end)
            continue;
        while (list.items.count <= index->value.i - first)
            PUSH(lowering->cx, list.items, (Value){0});
        Value *place = &list.items.items[index->value.i - first];
        *place = place->kind ? *place : result_of(lowering, *item, depth + 1);
    }
    return list;
}

static Tensor *allocate_like(Lowering *lowering, Tensor *like) {
    Context *cx = lowering->cx;
    if (!tensor_is_nested(cx, like))
        return tensor_allocate(lowering, like->dtype, like->rank, like->size, NULL);
    Expr *span = tensor_is_dense(cx, like) ? tensor_elements(cx, like) : tensor_span(cx, like);
    like->storage = tensor_allocate(lowering, like->dtype, 1, &span, NULL)->storage;
    return like;
}

static void report_untyped(Lowering *lowering, const Node *node, int depth) {
    Context *cx = lowering->cx;
    const Readers *readers = readers_of(lowering, node);
    cx->at = node->at;
    if (node->type.kind == TYPE_UNKNOWN && readers->is_read_whole)
        report(cx, FAIL_GRAPH,
               "'%s' is the result of a custom op, and has no type; give it one, as in --input "
               "'%s=f32[4, 8]'",
               node->name, node->name);
    else if (node->type.kind == TYPE_NUMBER ||
             (node->type.kind == TYPE_TENSOR && !is_checkable(lowering, &node->type)))
        report(cx, FAIL_UNSUPPORTED, "'%s' " DATA_DEPENDENT, node->name);
    EACH (item, readers->items)
        if (!depth)
            report_untyped(lowering, *item, 1);
}

static Value result_of(Lowering *lowering, const Node *node, int depth) {
    enum { DEEPEST = 2 };
    Tensor *stated = annotated_tensor(lowering, &node->type);
    if (stated)
        return tensor_value(allocate_like(lowering, stated));
    if (readers_of(lowering, node)->items.count && depth < DEEPEST)
        return items_of(lowering, node, 0, MOST_RESULTS, depth);
    report_untyped(lowering, node, DEEPEST);
    if (lowering->cx->failure)
        escape(lowering->cx);
    return (Value){0};
}

// Arguments that the op changes

// With the tensor's strides. A blank one needs no copying.
static Tensor *private_copy(Lowering *lowering, const Tensor *tensor) {
    Tensor *copy = tensor_copy_view(lowering->cx, tensor);
    copy->offset = index_const(lowering->cx, 0);
    copy = allocate_like(lowering, copy);
    if (!is_blank(lowering, tensor))
        store_into(lowering, tensor_view(copy), tensor);
    return copy;
}

static Buffer *copy_of_storage(Lowering *lowering, const Tensor *tensor) {
    Context *cx = lowering->cx;
    Tensor whole = {tensor->storage,      tensor->dtype,     1, {tensor->storage->buffer->elements},
                    {index_const(cx, 1)}, index_const(cx, 0)};
    return private_copy(lowering, &whole)->storage->buffer;
}

static Value functionalized(External *call, Value value) {
    if (value.tensor)
        map_add(call->lowering->cx, &call->written,
                value.tensor = private_copy(call->lowering, value.tensor));
    ValueList items = value.items;
    value.items = (ValueList){0};
    EACH (item, items) {
        Value copy = functionalized(call, *item);
        PUSH(call->lowering->cx, value.items, copy);
    }
    return value;
}

// Every view of the tensor's storage sees the change.
static void change_in_place(External *call, Value value) {
    Context *cx = call->lowering->cx;
    EACH (item, value.items)
        change_in_place(call, *item);
    Tensor *tensor = value.tensor;
    if (!tensor || !tensor_is_nested(cx, tensor) || !map_add(cx, &call->written, tensor))
        return;
    if (map_add(cx, &call->written, tensor->storage))
        tensor->storage->buffer = copy_of_storage(call->lowering, tensor);
    note_written(cx, tensor);
}

// The forms

static Value finish(External *call, Value results) {
    add_external(call->lowering, call->name, call->args, results, &call->written);
    return results;
}

// An op whose result nothing describes or reads is there for what it changes, which may be any of
// its tensors.
static Value finish_bare(External *call, Value results) {
    IntList places = {0};
    if (!take_stated_mutations(call->lowering->cx, &call->args, &places)) {
        bool is_marked = strchr(call->node->value->text, '\0')[-1] == '_';
        int count = !results.tensor && !results.items.count ? call->args.count : is_marked;
        while (places.count < MIN(count, call->args.count))
            PUSH(call->lowering->cx, places, places.count);
    }
    EACH (place, places)
        change_in_place(call, call->args.items[*place]);
    return finish(call, results);
}

static Value lower_bare(External *call) {
    return finish_bare(call, result_of(call->lowering, call->node, 0));
}

static Value lower_with_effects(External *call) {
    Value token = call->args.items[0], all = list_value(call->lowering->cx, &token, 1);
    call->args = (ValueList){call->args.items + 2, call->args.count - 2};
    Value results = finish(call, items_of(call->lowering, call->node, 1, MOST_RESULTS, 0));
    EACH (result, results.items)
        PUSH(call->lowering->cx, all.items, *result);
    return all;
}

// The op's own results are the items before `first`.
static Value finish_functional(External *call, int first, ValueList mutated) {
    Context *cx = call->lowering->cx;
    Value results = finish(call, items_of(call->lowering, call->node, 0, first, 0));
    while (results.items.count < first)
        PUSH(cx, results.items, (Value){0});
    EACH (value, mutated)
        PUSH(cx, results.items, *value);
    return results;
}

static Value lower_functionalized(External *call) {
    Lowering *lowering = call->lowering;
    IntList places = {0};
    ValueList mutated = {0};
    int first = 0;
    call->args = (ValueList){call->args.items + 1, call->args.count - 1};
    if (!take_stated_mutations(lowering->cx, &call->args, &places))
        places = find_mutated(lowering, call->node, call->args, &first);
    EACH (place, places) {
        call->args.items[*place] = functionalized(call, call->args.items[*place]);
        PUSH(lowering->cx, mutated, call->args.items[*place]);
    }
    return finish_functional(
        call, first ? first : first_mutated_item(lowering, call->node, mutated), mutated);
}

static Value keyword_value(const External *call, const char *stem, const char *ending) {
    const char *keyword = format(call->lowering->cx, "%s%s", stem, ending);
    EACH (value, call->args)
        if (value->keyword && !strcmp(value->keyword, keyword)) {
            Value found = *value;
            found.keyword = NULL;
            return found;
        }
    return (Value){0};
}

// The second version describes an argument `x` by the keywords `_x_base_index`, `_x_size` and so
// on. Without a base, it is the `out` of an op, and is made here.
static Value described_view(External *call, ValueList bases, const char *stem) {
#define PART(ending) keyword_value(call, stem, ending)
    Lowering *lowering = call->lowering;
    Value view = {0};
    Expr *index = PART("_base_index").number;
    if (index &&
        (!is_const(index) || index->dtype != DT_INDEX || index->lo < 0 || index->lo >= bases.count))
        fail(lowering->cx, FAIL_GRAPH, "%s_base_index is not a place in _all_bases", stem);
    if (PART("_dtype").kind) {
        Value dtype = PART("_dtype");
        dtype.keyword = "dtype";
        view = CALL(lowering, "empty_strided", PART("_size"), PART("_stride"), dtype);
        view.tensor = allocate_like(lowering, view.tensor);
    } else if (index && PART("_storage_offset").kind) {
        view = CALL(lowering, "as_strided", bases.items[index->lo], PART("_size"), PART("_stride"),
                    PART("_storage_offset"));
    } else if (index && PART("_slice_dim").kind) {
        view = CALL(lowering, "slice", bases.items[index->lo], PART("_slice_dim"),
                    PART("_slice_start"), PART("_slice_end"));
    } else if (index) {
        view = bases.items[index->lo];
    }
    if (view.tensor)
        map_add(lowering->cx, &call->written, view.tensor);
    return view;
#undef PART
}

static const char *without_ending(Context *cx, const char *text, const char *ending) {
    size_t length = strlen(text) - strlen(ending);
    return strlen(text) > strlen(ending) && !strcmp(text + length, ending)
               ? arena_string(cx, text, length)
               : NULL;
}

static Value lower_functionalized_v2(External *call) {
    Lowering *lowering = call->lowering;
    Context *cx = lowering->cx;
    ValueList bases = keyword_value(call, "_all_bases", "").items, copies = {0}, args = {0},
              outs = {0};
    EACH (base, bases) {
        Tensor *copy = base->tensor ? tensor_copy_view(cx, base->tensor) : NULL;
        if (copy) {
            copy->storage = NEW(cx, Storage);
            copy->storage->buffer = copy_of_storage(lowering, base->tensor);
        }
        PUSH(cx, copies, copy ? tensor_value(copy) : (Value){0});
    }
    Map in_lists = {0};
    EACH (given, call->args) {
        const char *keyword = given->keyword ? given->keyword : "_", *stem;
        Value value = *given;
        if (*keyword != '_') {
            stem = NULL;
        } else if ((stem = without_ending(cx, keyword, "_length"))) {
            value = (Value){given->number ? VALUE_LIST : VALUE_NONE};
            for (int i = 0; given->number && i < MIN(given->number->lo, call->args.count); i++) {
                const char *item = format(cx, "%s_%d", stem, i);
                Value view = described_view(call, copies, item);
                names_put(cx, &in_lists, item, item);
                PUSH(cx, value.items, view);
            }
        } else if ((stem = without_ending(cx, keyword, "_dtype"))) {
            PUSH(cx, outs, value = described_view(call, copies, stem));
        } else if ((stem = without_ending(cx, keyword, "_base_index")) &&
                   !names_get(&in_lists, stem)) {
            value = described_view(call, copies, stem);
        } else {
            continue;
        }
        value.keyword = stem ? stem + 1 : keyword;
        PUSH(cx, args, value);
    }
    call->args = args;
    if (!outs.count)
        return finish_functional(call, first_mutated_item(lowering, call->node, copies), copies);
    finish(call, (Value){0});
    return outs.count == 1 ? outs.items[0] : (Value){VALUE_LIST, .items = outs};
}

// The function gets the kernel's own arguments by name, and then its grid.
static Value lower_triton(External *call) {
    Context *cx = call->lowering->cx;
    Value cloned = keyword_value(call, "tensors_to_clone", ""), results = {VALUE_LIST};
    Value grid = keyword_value(call, "grid", "");
    grid.keyword = "grid";
    const Value *last = &call->args.items[call->args.count - 1];
    ValueList args = keyword_value(call, "kwargs", "").items;
    call->args = list_value(cx, args.items, args.count).items;
    PUSH(cx, call->args, grid);
    if (!cloned.kind && last->keyword && !strcmp(last->keyword, "_mutates"))
        PUSH(cx, call->args, *last);
    if (!cloned.kind)
        return finish_bare(call, (Value){0});
    EACH (value, call->args)
        EACH (name, cloned.items)
            if (name->word && value->keyword && !strcmp(name->word, value->keyword))
                PUSH(cx, results.items, *value = functionalized(call, *value));
    finish(call, (Value){0});
    return results;
}

typedef struct {
    const char *op;
    Value (*lower)(External *call);
    int named_by; // the argument that is the op, or -1
} Wrapper;

static const Wrapper *wrapper_of(const Term *call) {
    static const Wrapper bare = {NULL, lower_bare};
    static const Wrapper wrappers[] = {
        {"higher_order.auto_functionalized", lower_functionalized, 0},
        {"higher_order.auto_functionalized_v2", lower_functionalized_v2, 0},
        {"higher_order.with_effects", lower_with_effects, 1},
        {"higher_order.triton_kernel_wrapper_functional", lower_triton, -1},
        {"higher_order.triton_kernel_wrapper_mutation", lower_triton, -1},
    };
    for (int i = 0; i < COUNT_OF(wrappers); i++)
        if (!strcmp(call->text, wrappers[i].op))
            return &wrappers[i];
    return strncmp(call->text, "higher_order.", strlen("higher_order.")) ? &bare : NULL;
}

static const char *op_name(Context *cx, const char *spelling) {
    spelling += strncmp(spelling, OPS, strlen(OPS)) ? 0 : strlen(OPS);
    const char *plain = without_ending(cx, spelling, ".default");
    return plain ? plain : spelling;
}

const char *external_name(Lowering *lowering, const Term *call) {
    Context *cx = lowering->cx;
    if (!call->spelling || op_is_known(lowering, call->text))
        return NULL;
    if (is_collective(call->text))
        return collective_name(call->text);
    const Wrapper *wrapper = wrapper_of(call);
    if (!wrapper || !wrapper->op)
        return wrapper ? op_name(cx, call->spelling) : NULL;
    EACH (item, call->items)
        if (wrapper->named_by < 0 && (*item)->keyword && !strcmp((*item)->keyword, "kernel_idx"))
            return format(cx, "triton.%s", term_text(cx, *item));
    const Term *op = wrapper->named_by >= 0 && wrapper->named_by < call->items.count
                         ? call->items.items[wrapper->named_by]
                         : NULL;
    bool is_op = op && (op->kind == TERM_NAME || op->kind == TERM_STRING) &&
                 strchr(op->text, '.') && !strstr(op->text, "higher_order.");
    return is_op ? op_name(cx, op->text) : NULL;
}

bool is_external(Lowering *lowering, const Term *call) {
    return call->spelling && (is_collective(call->text) || external_name(lowering, call));
}

void report_untyped_results(Lowering *lowering, const Node *node) {
    const Wrapper *wrapper = is_collective(node->value->text) ? NULL : wrapper_of(node->value);
    if (wrapper && !wrapper->op)
        report_untyped(lowering, node, 0);
}

Value lower_external(Lowering *lowering, const Term *call, ValueList args) {
    if (is_collective(call->text))
        return lower_collective(lowering, call->text, args);
    External external = {lowering, &lowering->plan->graph->nodes.items[MAX(lowering->node, 0)],
                         external_name(lowering, call), args};
    if (lowering->node < 0 || external.node->value != call)
        fail(lowering->cx, FAIL_GRAPH,
             "'%s' is a custom op, whose result needs a type; call it on a line of its own",
             external.name);
    return wrapper_of(call)->lower(&external);
}
