// Lowers a graph node by node: its inputs become buffers, each op one kernel or a view, and what it
// returns or mutates becomes the last stores.
#include "passes/lower/library.h"
#include "passes/passes.h"

#include <stdlib.h>
#include <string.h>

static void define(Lowering *lowering, const char *name, Value value) {
    value.keyword = NULL;
    names_put(lowering->cx, &lowering->values, name, CLONE(lowering->cx, value));
}

static Expr *integer_of(Lowering *lowering, const Term *term) {
    Value value = evaluate_term(lowering, term);
    if (value.number && is_float(value.number->dtype) && value.number->has & HAS_SYMBOL) {
        // SymPy prints an exact quotient as s0/2.
        Context *cx = lowering->cx;
        Expr *whole = round_to_size(cx, OP_TRUNC, value.number);
        if (is_signature(cx) || decide_equal(cx, round_to_size(cx, OP_FLOOR, value.number),
                                             round_to_size(cx, OP_CEIL, value.number)))
            return whole;
    }
    if (!value.number || value.number->dtype != DT_INDEX)
        fail(lowering->cx, FAIL_GRAPH, "a size or stride must be an integer, but this is %s",
             value_text(lowering->cx, value));
    return value.number;
}

static Expr *natural_of(Lowering *lowering, const Term *term) {
    Expr *value = integer_of(lowering, term);
    if (decide_less(lowering->cx, value, index_const(lowering->cx, 0)))
        fail(lowering->cx, FAIL_GRAPH, "a size, stride or offset cannot be negative");
    return value;
}

static Tensor *declared_tensor(Lowering *lowering, const Type *type) {
    Context *cx = lowering->cx;
    require_rank(cx, type->sizes.count);
    Tensor *tensor = NEW(cx, Tensor);
    *tensor =
        (Tensor){.dtype = type->dtype, .rank = type->sizes.count, .offset = index_const(cx, 0)};
    for (int d = 0; d < tensor->rank; d++)
        tensor->size[d] = natural_of(lowering, type->sizes.items[d]);
    dense_strides(cx, tensor->rank, tensor->size, NULL, tensor->stride);
    for (int d = 0; d < MIN(tensor->rank, type->strides.count); d++)
        tensor->stride[d] = natural_of(lowering, type->strides.items[d]);
    return tensor;
}

static Storage *shared_storage(const Plan *plan, Tensor *const *tensors, int position) {
    const Parameter *parameters = plan->graph->parameters.items;
    for (int i = 0; i < position && parameters[position].storage; i++)
        if (parameters[i].storage == parameters[position].storage && tensors[i] &&
            tensors[i]->dtype == tensors[position]->dtype)
            return tensors[i]->storage;
    return NULL;
}

static Storage *input_storage(Lowering *lowering, const Tensor *tensor, int position) {
    Context *cx = lowering->cx;
    Plan *plan = lowering->plan;
    Storage *storage = NEW(cx, Storage);
    Buffer *buffer = plan_add_buffer(cx, plan, plan->graph->parameters.items[position].name,
                                     tensor->dtype, index_const(cx, 0), -1);
    buffer->kind = BUFFER_INPUT;
    buffer->position = position;
    buffer->origin = tensor->offset;
    if (plan->input_alignment)
        buffer->alignment = plan->input_alignment[position];
    storage->buffer = storage->input = buffer;
    return storage;
}

static Tensor **declare_inputs(Lowering *lowering) {
    Context *cx = lowering->cx;
    Plan *plan = lowering->plan;
    int count = plan->graph->parameters.count;
    Tensor **tensors = NEW_ARRAY(cx, Tensor *, count + 1);
    Value *values = NEW_ARRAY(cx, Value, count + 1);
    for (int i = 0; i < count; i++) {
        const Parameter *parameter = &plan->graph->parameters.items[i];
        cx->at = parameter->at;
        if (parameter->type.kind == TYPE_NUMBER) {
            values[i] = number_value(integer_of(lowering, parameter->type.number));
            PUSH(cx, plan->inputs, (Port){.number = values[i].number});
            continue;
        }
        Tensor *tensor = tensors[i] = declared_tensor(lowering, &parameter->type);
        tensor->offset =
            parameter->offset ? natural_of(lowering, parameter->offset) : tensor->offset;
        tensor->storage = shared_storage(plan, tensors, i);
        tensor->storage = tensor->storage ? tensor->storage : input_storage(lowering, tensor, i);
        Buffer *buffer = tensor->storage->buffer;
        buffer->elements =
            index_max(cx, buffer->elements, index_add(cx, tensor->offset, tensor_span(cx, tensor)));
        values[i] = tensor_value(tensor);
        PUSH(cx, plan->inputs, (Port){.view = tensor_view(tensor)});
    }
    for (int i = 0; i < count; i++) {
        cx->at = plan->graph->parameters.items[i].at;
        if (names_get(&lowering->values, plan->graph->parameters.items[i].name))
            fail(cx, FAIL_GRAPH, "two inputs are named '%s'; rename one",
                 plan->graph->parameters.items[i].name);
        define(lowering, plan->graph->parameters.items[i].name, values[i]);
    }
    return tensors;
}

Signature lower_signature(Context *cx, const Graph *graph) {
    Plan plan = {.graph = graph};
    declare_inputs(&(Lowering){.cx = cx, .plan = &plan, .node = -1});
    return (Signature){graph, .buffers = plan.buffers, .inputs = plan.inputs};
}

// An annotation may use a symbol that nothing defines; it then says nothing that can be checked.
static bool are_defined(Lowering *lowering, TermList terms) {
    EACH (term, terms) {
        bool unknown = (*term)->kind == TERM_NAME
                           ? graph_find_symbol(lowering->plan->graph, (*term)->text) < 0
                           : (*term)->kind == TERM_CALL && !is_number_function((*term)->text);
        if (unknown || !are_defined(lowering, (*term)->items))
            return false;
    }
    return true;
}

bool is_checkable(Lowering *lowering, const Type *type) {
    return are_defined(lowering, type->sizes) && are_defined(lowering, type->strides);
}

Tensor *annotated_tensor(Lowering *lowering, const Type *type) {
    return type->kind == TYPE_TENSOR && is_checkable(lowering, type)
               ? declared_tensor(lowering, type)
               : NULL;
}

// SymPy regroups arithmetic on floats, so a size that it prints with one may be off by one.
static bool is_approximate(const Term *term) {
    return term->kind == TERM_FLOAT || (term->kind == TERM_CALL && strstr(term->text, "Float")) ||
           ANY(item, term->items, is_approximate(*item));
}

static bool same_strides(Context *cx, const Tensor *a, const Tensor *b) {
    bool same = true;
    for (int d = 0; d < a->rank; d++) {
        if (is_int(a->size[d], 0))
            return true;
        same &=
            is_int(a->size[d], 1) || typical_of(cx, a->stride[d]) == typical_of(cx, b->stride[d]);
    }
    return same;
}

static Tensor *as_traced(Lowering *lowering, Tensor *found, const Tensor *stated) {
    if (!is_float(stated->dtype))
        return found;
    if (stated->rank == 1 && is_int(stated->size[0], 0))
        return tensor_zeros(lowering, stated->dtype, 1, stated->size, NULL);
    return stated->dtype == found->dtype
               ? found
               : tensor_convert(lowering, found, stated->dtype, tensor_order(lowering->cx, found));
}

// Whether the node made the tensor, or picks it from the results of the one that did.
static bool is_fresh(const Lowering *lowering, const Node *node, const Tensor *tensor) {
    int maker = tensor->storage->buffer->node;
    const Term *list = node->value->kind == TERM_INDEX ? node->value->items.items[0] : NULL;
    return maker >= 0 && !tensor->storage->input &&
           (maker == lowering->node ||
            (list && list->kind == TERM_NAME &&
             !strcmp(list->text, lowering->plan->graph->nodes.items[maker].name)));
}

static Value check_annotation(Lowering *lowering, const Node *node, Value value) {
    Context *cx = lowering->cx;
    Tensor *stated = value.tensor ? annotated_tensor(lowering, &node->type) : NULL;
    if (!stated)
        return value;
    if (value.is_as_traced)
        value = tensor_value(as_traced(lowering, value.tensor, stated));
    Tensor *found = value.tensor;
    cx->at = node->at;
    bool agrees = stated->dtype == found->dtype && stated->rank == found->rank;
    bool is_exact = true;
    for (int d = 0; agrees && d < found->rank; d++) {
        Expr *size = stated->size[d];
        bool is_near = size != found->size[d] && is_approximate(node->type.sizes.items[d]) &&
                       llabs(example_of(cx, size) - example_of(cx, found->size[d])) <= 1;
        agrees = is_near || decide_equal(cx, size, found->size[d]);
        is_exact &= !is_near || typical_of(cx, size) == typical_of(cx, found->size[d]);
    }
    if (!agrees)
        fail(cx, FAIL_GRAPH,
             "'%s' is annotated %s, but its op gives %s; correct the annotation or the operands",
             node->name, tensor_text(cx, stated), tensor_text(cx, found));
    if (!node->type.has_strides || !is_exact || same_strides(cx, stated, found))
        return value;
    if (is_fresh(lowering, node, found) && tensor_is_dense(cx, stated))
        return tensor_value(
            tensor_convert(lowering, found, found->dtype, tensor_order(cx, stated)));
    warn(cx, "'%s' is annotated with the strides %s, but its op gives %s, which fxcc uses",
         node->name, sizes_text(cx, stated->stride, stated->rank),
         sizes_text(cx, found->stride, found->rank));
    return value;
}

static void collect_operands(Context *cx, const Map *defined, const Term *term, IntList *operands) {
    const int *node = term->kind == TERM_NAME ? names_get(defined, term->text) : NULL;
    if (node)
        PUSH(cx, *operands, *node);
    EACH (item, term->items)
        collect_operands(cx, defined, *item, operands);
}

static void lower_nodes(Lowering *lowering) {
    Context *cx = lowering->cx;
    Plan *plan = lowering->plan;
    Map views = {0};
    plan->views = NEW_ARRAY(cx, IntList, plan->graph->nodes.count);
    for (int i = 0; i < plan->graph->nodes.count; i++) {
        const Node *node = &plan->graph->nodes.items[i];
        lowering->node = i;
        collect_operands(cx, &views, node->value, &plan->views[i]);
        int kernels = plan->kernels.count;
        define(lowering, node->name,
               check_annotation(lowering, node, evaluate_term(lowering, node->value)));
        for (int at = kernels; at < plan->kernels.count; at++)
            EACH (store, plan->kernels.items[at]->stores)
                expr_name(store->value, node->name, at + 1 < plan->kernels.count);
        names_put(cx, &views, node->name, plan->kernels.count == kernels ? CLONE(cx, i) : NULL);
    }
    lowering->node = -1;
}

static void flatten(Context *cx, Value value, ValueList *flat) {
    if (value.kind != VALUE_LIST)
        PUSH(cx, *flat, value);
    EACH (item, value.items)
        flatten(cx, *item, flat);
}

static bool is_made_by_routine(const Plan *plan, const Buffer *buffer) {
    EACH (kernel, plan->kernels)
        EACH_OPERAND (view, kernel_outputs(*kernel))
            if (view->buffer == buffer)
                return true;
    return false;
}

// Where one result is all that is returned of a larger storage, only its elements are computed.
static Tensor *trimmed(Lowering *lowering, Tensor *tensor) {
    Context *cx = lowering->cx;
    Buffer *whole = tensor->storage->buffer;
    if (is_int(tensor->offset, 0) && !decide_less(cx, tensor_span(cx, tensor), whole->elements) &&
        !decide_less(cx, tensor_elements(cx, tensor), whole->elements))
        return tensor;
    // A routine computes them all, and a little padding is not worth a copy.
    if (is_int(tensor->offset, 0) &&
        planned(cx, tensor_elements(cx, tensor)) > 0.75 * planned(cx, whole->elements) &&
        is_made_by_routine(lowering->plan, whole))
        return tensor;
    lowering->node = whole->node;
    if (tensor_is_dense(cx, tensor))
        return tensor_convert(lowering, tensor, tensor->dtype, tensor_order(cx, tensor));
    Tensor *part = tensor_copy_view(cx, tensor);
    Expr *span = tensor_span(cx, tensor);
    part->storage = tensor_allocate(lowering, tensor->dtype, 1, &span, NULL)->storage;
    part->offset = index_const(cx, 0);
    store_into(lowering, tensor_view(part), tensor);
    return part;
}

static void declare_outputs(Lowering *lowering) {
    Context *cx = lowering->cx;
    Plan *plan = lowering->plan;
    ValueList results = {0};
    flatten(cx, evaluate_term(lowering, plan->graph->result), &results);
    // The host has no address for an input that the program holds, so it gets a copy.
    EACH (result, results) {
        Tensor *tensor = result->tensor;
        const Buffer *input = tensor ? tensor->storage->input : NULL;
        if (input && input->position >= host_input_count(plan->graph))
            *result = tensor_value(
                tensor_convert(lowering, tensor, tensor->dtype, tensor_order(cx, tensor)));
    }
    Map views = {0};
    EACH (result, results)
        if (result->tensor)
            map_put_int(cx, &views, result->tensor->storage,
                        map_get_int(&views, result->tensor->storage) + 1);
    EACH (result, results) {
        Tensor *tensor = result->tensor;
        if (!tensor && !result->number && result->kind != VALUE_NONE)
            fail(cx, FAIL_GRAPH, "a graph returns tensors, numbers and None, but this returns %s",
                 value_text(cx, *result));
        if (tensor)
            require_current(cx, tensor->storage);
        if (tensor && !tensor->storage->input && map_get_int(&views, tensor->storage) == 1)
            tensor = trimmed(lowering, tensor);
        Port port = {.view = tensor ? tensor_view(tensor) : (View){0}, .number = result->number};
        if (tensor && tensor->storage->input)
            port.view.buffer = tensor->storage->input;
        if (tensor && port.view.buffer->kind == BUFFER_TEMPORARY) {
            port.view.buffer->kind = BUFFER_OUTPUT;
            port.view.buffer->position = plan->outputs.count;
            if (plan->has_loose_outputs)
                port.view.buffer->alignment = dtype_size(port.view.buffer->dtype);
        }
        PUSH(cx, plan->outputs, port);
    }
}

// These stores come last, so every other kernel reads the inputs as the caller gave them.
static void write_back(Lowering *lowering, Tensor *const *inputs) {
    for (int i = 0; i < lowering->plan->inputs.count; i++) {
        Storage *storage = inputs[i] ? inputs[i]->storage : NULL;
        if (!storage || storage->input->position != i || storage->buffer == storage->input)
            continue;
        Buffer *version = plan_add_version(lowering->cx, lowering->plan, storage->input);
        lowering->node = storage->buffer->node;
        EACH (view, storage->written) {
            View target = tensor_view(*view);
            target.buffer = version;
            store_into(lowering, target, *view);
        }
    }
}

void lower_graph(Context *cx, Plan *plan) {
    Lowering lowering = {.cx = cx, .plan = plan, .node = -1};
    Tensor **inputs = declare_inputs(&lowering);
    require_known_ops(&lowering);
    lower_nodes(&lowering);
    declare_outputs(&lowering);
    write_back(&lowering, inputs);
    cx->at = (Location){0};
}
