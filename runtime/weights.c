// Finds the values of an export's weights, in its archive or in a state dict.
#include "runtime/weights.h"

#include "grammar/read.h"
#include "ir/index.h"
#include "passes/passes.h"

#include <string.h>

// One of the two is set.
typedef struct Supply {
    const fxcc_value *given;
    const Bytes *stored;
} Supply;

typedef VEC(const char *) NameList;

static const char *names_text(Context *cx, NameList names) {
    enum { MOST_NAMED = 12 };
    Text text = {0};
    for (int i = 0; i < MIN(names.count, MOST_NAMED); i++)
        text_printf(cx, &text, "%s'%s'", i ? ", " : "", names.items[i]);
    if (names.count > MOST_NAMED)
        text_printf(cx, &text, " and %d more", names.count - MOST_NAMED);
    return text.data;
}

const char *unheld_weights_text(Context *cx, const Graph *graph) {
    NameList names = {0};
    for (int i = 0; i < host_input_count(graph); i++)
        if (graph->parameters.items[i].target)
            PUSH(cx, names, graph->parameters.items[i].target);
    return names_text(cx, names);
}

static bool same_type(Context *cx, const Parameter *a, const Parameter *b) {
    Parameter renamed = *b;
    renamed.name = a->name;
    return !strcmp(declaration_text(cx, a), declaration_text(cx, &renamed));
}

// An export reads tied weights under one of their names, and a file often has only the other. An
// archive says which are tied. In a text the sign is an input of the same type that nothing reads.
static const fxcc_value *tied_value(Context *cx, const Graph *graph, const Parameter *lacking,
                                    const Map *given, const Map *read) {
    const Parameter *twin = NULL;
    EACH (other, graph->parameters) {
        if (!other->target || !names_get(given, other->target) ||
            (!lacking->storage && names_get(read, other->name)) || !same_type(cx, lacking, other))
            continue;
        if (twin && !lacking->storage)
            return NULL;
        twin = other;
    }
    if (twin && !lacking->storage)
        note(cx, "the weights lack '%s', which is taken as tied to '%s', since nothing reads that",
             lacking->target, twin->target);
    return twin ? names_get(given, twin->target) : NULL;
}

static Map given_weights(Context *cx, const fxcc_program_options *options) {
    Map given = {0};
    for (int i = 0; options->weights && i < options->weight_count; i++) {
        const fxcc_named_value *weight = &options->weights[i];
        require_argument(cx, weight->name, "the name of a weight");
        if (names_get(&given, weight->name))
            fail(cx, FAIL_ARGUMENT, "the weight '%s' is given twice; keep one", weight->name);
        names_put(cx, &given, weight->name, &weight->value);
    }
    return given;
}

Supplies choose_held_inputs(Context *cx, Graph *graph, const fxcc_program_options *options,
                            const Archive *archive) {
    Supplies supplies = {0};
    if (!archive && !options->weights)
        return supplies;
    if (options->weights && !unheld_weights_text(cx, graph))
        fail(cx, FAIL_ARGUMENT,
             "%s has no `Graph signature` that names weights; print the whole ExportedProgram, or "
             "give them as inputs",
             graph->source.name);
    Map given = given_weights(cx, options), read = graph_names_read(cx, graph), typed = {0};
    for (int i = 0; options->types && i < options->type_count; i++)
        names_put(cx, &typed, options->types[i].name, options);
    __typeof__(graph->parameters) own = {0}, held = {0};
    NameList missing = {0};
    EACH (it, graph->parameters) {
        Parameter parameter = *it;
        bool is_wanted = parameter.target && !names_get(&typed, parameter.name);
        if (is_wanted && !names_get(&read, parameter.name))
            continue;
        Supply supply = {is_wanted ? names_get(&given, parameter.target) : NULL};
        if (is_wanted && !supply.given && options->weights)
            supply.given = tied_value(cx, graph, it, &given, &read);
        if (is_wanted && !supply.given && archive)
            supply.stored = names_get(&archive->storages, parameter.name);
        // A fake tensor is saved without values.
        if (supply.stored && !supply.stored->length &&
            !ANY(size, parameter.type.sizes, (*size)->kind == TERM_INT && !(*size)->value.i))
            supply.stored = NULL;
        if (parameter.target && !supply.stored) {
            parameter.storage = 0;
            parameter.offset = NULL;
        }
        if (supply.given || supply.stored) {
            PUSH(cx, held, parameter);
            PUSH(cx, supplies, supply);
            continue;
        }
        PUSH(cx, own, parameter);
        if (is_wanted && options->weights)
            PUSH(cx, missing, parameter.target);
    }
    if (missing.count)
        fail(cx, FAIL_ARGUMENT,
             "the weights lack %s; a state dict leaves out constants and buffers that are not "
             "persistent, so add those from the program's `constants`, or save a .pt2 archive",
             names_text(cx, missing));
    EACH (parameter, held)
        PUSH(cx, own, *parameter);
    graph->parameters = own;
    graph->held_count = held.count;
    return supplies;
}

static bool has_fixed_layout(const View *view) {
    bool is_fixed = view->buffer && is_const(view->offset);
    for (int d = 0; is_fixed && d < view->rank; d++)
        is_fixed = is_const(view->size[d]) && is_const(view->stride[d]);
    return is_fixed && is_const(view->buffer->elements) && is_const(view->buffer->origin);
}

static void check_given(Context *cx, const char *name, const fxcc_value *given, const View *view) {
    DType dtype = view->buffer->dtype;
    bool is_tensor = given->kind == FXCC_TENSOR && fxcc_dtype_name(given->dtype) &&
                     given->rank >= 0 && given->rank <= MAX_RANK && (given->sizes || !given->rank);
    if (!is_tensor || (!given->data && view->buffer->elements->value.i))
        fail(cx, FAIL_ARGUMENT, "the weight '%s' is not a tensor with values", name);
    bool fits = given->rank == view->rank && ((DType)given->dtype == dtype ||
                                              (is_float((DType)given->dtype) && is_float(dtype)));
    for (int d = 0; fits && d < view->rank; d++)
        fits = given->sizes[d] == view->size[d]->value.i;
    if (!fits)
        fail(cx, FAIL_ARGUMENT,
             "the weight '%s' is %s%s, but the graph declares %s%s; give this model's weights",
             name, fxcc_dtype_name(given->dtype), numbers_text(cx, given->sizes, given->rank),
             dtype_name(dtype), sizes_text(cx, view->size, view->rank));
}

// As load_state_dict does, this converts floats and layouts. What needs neither stays in place.
static Bytes laid_out(Context *cx, const fxcc_value *given, const View *view) {
    fxcc_dtype dtype = (fxcc_dtype)view->buffer->dtype;
    int64_t strides[MAX_RANK], count = 1;
    bool is_same = given->dtype == dtype;
    for (int d = view->rank - 1; d >= 0; count *= given->sizes[d--]) {
        strides[d] = view->stride[d]->value.i;
        is_same &=
            given->sizes[d] == 1 || strides[d] == (given->strides ? given->strides[d] : count);
    }
    size_t length = (size_t)buffer_bytes(view->buffer, NULL);
    if (is_same)
        return (Bytes){given->data, length};
    char *copy = arena_alloc(cx, length, 1);
    copy_elements(copy, dtype, strides, given);
    return (Bytes){copy, length};
}

static Bytes bytes_of(Context *cx, const char *name, Supply supply, const View *view) {
    if (!has_fixed_layout(view))
        fail(cx, FAIL_UNSUPPORTED,
             "the weight '%s' has no fixed sizes, so fxcc cannot hold it; give it as an input",
             name);
    if (supply.given) {
        check_given(cx, name, supply.given, view);
        return laid_out(cx, supply.given, view);
    }
    return *supply.stored;
}

void require_blobs_fit(Context *cx, const Weights *weights, const Signature *signature) {
    int position = host_input_count(signature->graph);
    EACH (blob, weights->blob_of) {
        const View *view = &signature->inputs.items[position].view;
        const Parameter *parameter = &signature->graph->parameters.items[position++];
        size_t length = weights->blobs.items[*blob].bytes.length;
        if (!has_fixed_layout(view) || (uint64_t)buffer_bytes(view->buffer, NULL) > length)
            fail(cx, FAIL_GRAPH,
                 "the weight '%s' reaches past its %zu bytes in '%s'; save it again",
                 parameter->target ? parameter->target : parameter->name, length, weights->name);
    }
}

typedef struct {
    const Signature *signature;
    const int64_t *examples;
    const Weights *weights;
    bool *is_written; // by blob
} Trial;

static void find_writes(Context *cx, void *data) {
    const Trial *trial = data;
    Plan plan = {.graph = trial->signature->graph};
    cx->source = plan.graph->source;
    declare_symbols(cx, trial->signature, trial->examples);
    lower_graph(cx, &plan);
    const Port *port = plan.inputs.items + host_input_count(plan.graph);
    EACH (blob, trial->weights->blob_of)
        trial->is_written[*blob] |= port++->view.buffer->is_mutated;
}

// Only lowering sees through views. Where it fails at the example's sizes, all count as state.
static void mark_weights(Context *cx, const Weights *weights, Signature *signature) {
    Trial trial = {signature, cx->examples, weights, NEW_ARRAY(cx, bool, weights->blobs.count)};
    Context scratch = {0};
    bool is_known = context_try(&scratch, find_writes, &trial);
    context_release(&scratch);
    if (!signature->roles)
        signature->roles = NEW_ARRAY(cx, InputRole, signature->inputs.count);
    InputRole *role = (InputRole *)signature->roles + host_input_count(signature->graph);
    EACH (blob, weights->blob_of)
        *role++ = is_known && !trial.is_written[*blob] ? INPUT_CONSTANT : INPUT_PLAIN;
}

static void check_archive(Context *cx, const Weights *weights) {
    check_archived_weights(cx, weights->name, weights->file);
}

void hold_inputs(Context *cx, Weights *weights, Signature *signature, Supplies supplies) {
    int position = host_input_count(signature->graph);
    Map numbers = {0}; // the start of a blob -> one more than its number
    EACH (supply, supplies) {
        Bytes bytes = bytes_of(cx, signature->graph->parameters.items[position].target, *supply,
                               &signature->inputs.items[position].view);
        int number = bytes.length ? map_get_int(&numbers, bytes.data) - 1 : -1;
        if (number < 0 || weights->blobs.items[number].bytes.length != bytes.length) {
            number = weights->blobs.count;
            PUSH(cx, weights->blobs, (Blob){bytes});
        }
        if (bytes.length)
            map_put_int(cx, &numbers, bytes.data, number + 1);
        PUSH(cx, weights->blob_of, number);
        weights->check = supply->stored ? check_archive : weights->check;
        position++;
    }
    require_blobs_fit(cx, weights, signature);
    if (supplies.count)
        mark_weights(cx, weights, signature);
}

void check_weights(Context *cx, const Weights *weights) {
    if (weights->check && !weights->is_checked)
        weights->check(cx, weights);
    ((Weights *)weights)->is_checked = true;
}

void own_weights(Context *cx, Weights *weights) {
    check_weights(cx, weights);
    EACH (blob, weights->blobs)
        blob->bytes.data = arena_copy(cx, blob->bytes.data, blob->bytes.length, 1);
    weights->file = (Bytes){0};
}
