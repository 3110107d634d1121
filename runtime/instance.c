// Preparing and launching: the wrapper around a variant's kernels.
#include "runtime/instance.h"

#include "ir/index.h"
#include "runtime/externals.h"
#include "runtime/overlap.h"
#include "runtime/workspace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

typedef struct Workspace {
    struct Workspace *next;
    void *memory;
    size_t bytes;
} Workspace;

typedef struct {
    fxcc_instance **result;
    fxcc_program *program;
    fxcc_device *device;
    const fxcc_instance_options *options;
    fxcc_instance *instance;
} Creation;

void instance_create(Context *cx, fxcc_instance **result, fxcc_program *program,
                     fxcc_device *device, const fxcc_instance_options *options) {
    fxcc_instance *instance = *result = heap_alloc(cx, 1, sizeof *instance);
    (instance->program = program)->references++;
    (instance->device = device)->references++;
    read_options(cx, &instance->options, sizeof instance->options, options);
    instance->symbols =
        heap_alloc(cx, (size_t)fxcc_program_symbol_count(instance->program), sizeof(int64_t));
    Control *control = NEW(cx, Control);
    if (getentropy(&control->random_state, sizeof control->random_state))
        fail(cx, FAIL_UNAVAILABLE, "the system gave no random bytes to seed the instance with");
    instance->mailbox = device->backend->allocate(cx, device, MAILBOX_BYTES + sizeof *control);
    instance->control = (Control *)(instance->mailbox + MAILBOX_BYTES);
    device->backend->write(cx, device, instance->control, control, sizeof *control,
                           device->setup_stream);
}

static void create_instance(Context *cx, void *data) {
    Creation *creation = data;
    require_argument(cx, creation->result, "the place for the instance");
    require_argument(cx, creation->program, "the program");
    require_argument(cx, creation->device, "the device");
    instance_create(cx, &creation->instance, creation->program, creation->device,
                    creation->options);
}

fxcc_status fxcc_instance_create(fxcc_instance **instance, fxcc_program *program,
                                 fxcc_device *device, const fxcc_instance_options *options,
                                 fxcc_error **error) {
    Creation creation = {instance, program, device, options, NULL};
    fxcc_status status = api_call(create_instance, &creation, error);
    if (status != FXCC_OK)
        fxcc_instance_destroy(creation.instance);
    if (instance)
        *instance = status == FXCC_OK ? creation.instance : NULL;
    return status;
}

void fxcc_instance_destroy(fxcc_instance *instance) {
    if (!instance)
        return;
    while (instance->workspaces) {
        Workspace *workspace = instance->workspaces;
        instance->workspaces = workspace->next;
        fxcc_device_free(instance->device, workspace->memory);
        free(workspace);
    }
    free_externals(instance);
    free_invoker(instance);
    free_constants(instance->device, &instance->own_constants);
    fxcc_device_free(instance->device, instance->state);
    fxcc_device_free(instance->device, instance->mailbox);
    fxcc_program_destroy(instance->program);
    fxcc_device_close(instance->device);
    free(instance->bound);
    free((void *)instance->blobs);
    free((void *)instance->inputs);
    free(instance->symbols);
    free(instance->offsets);
    free(instance->addresses);
    free(instance->footprints);
    free(instance->loans);
    free(instance);
}

static void reserve_workspace(Context *cx, fxcc_instance *instance, size_t bytes) {
    size_t held = instance->workspaces ? instance->workspaces->bytes : 0;
    if (instance->options.lends_workspace || bytes <= held)
        return;
    if (!instance->workspaces || instance->workspaces->memory) {
        Workspace *workspace = heap_alloc(cx, 1, sizeof *workspace);
        workspace->next = instance->workspaces;
        instance->workspaces = workspace;
    }
    // Growing by half at least bounds what the outgrown ones waste.
    bytes = MAX(bytes, held + held / 2);
    instance->workspaces->memory = instance->device->backend->allocate(cx, instance->device, bytes);
    instance->workspaces->bytes = bytes;
}

typedef struct {
    fxcc_instance *instance;
    const fxcc_sizes *sizes;
    const fxcc_launch *launch;
} Request;

void instance_prepare(Context *cx, fxcc_instance *instance, Binding binding) {
    size_t symbol_bytes = (size_t)fxcc_program_symbol_count(instance->program) * sizeof(int64_t);
    const Variant *variant = instance->variant;
    require_functions(cx, instance);
    if (!variant || !executable_serves(&variant->executable, binding))
        variant = program_variant(cx, instance->program, instance->device, binding);
    else if (!memcmp(instance->symbols, binding.symbols, symbol_bytes))
        return;
    const Signature *signature = &variant->executable.signature;
    bool is_new = variant != instance->variant;
    instance->variant = NULL;
    instance->preparations++;
    if (is_new)
        require_blobs_fit(cx, &instance->program->weights, signature);
    prepare_held_inputs(cx, instance);
    if (is_new && variant->backend->bind) {
        void *bound = variant->backend->bind(cx, instance->device, variant->module);
        free(instance->bound);
        instance->bound = bound;
    }
    free(instance->offsets);
    free(instance->addresses);
    free(instance->footprints);
    free(instance->loans);
    instance->offsets = NULL;
    instance->footprints = NULL;
    instance->loans = NULL;
    instance->addresses = NULL;
    instance->offsets = heap_alloc(cx, (size_t)signature->buffers.count, sizeof(int64_t));
    instance->addresses = heap_alloc(cx, (size_t)signature->buffers.count, sizeof(void *));
    instance->footprints = measure_footprints(cx, signature, binding.symbols);
    instance->workspace_bytes = instance->scratch_offset = (size_t)place_buffers(
        cx, signature->buffers, binding.symbols, instance->options.least_loan, instance->offsets);
    if (instance->options.least_loan)
        instance->loans = plan_loans(cx, signature, binding.symbols, instance->options.least_loan);
    EACH (buffer, signature->buffers)
        if ((*buffer)->kind == BUFFER_INPUT)
            instance->offsets[(*buffer)->id] =
                size_evaluate((*buffer)->origin, binding.symbols).i * dtype_size((*buffer)->dtype);
    Run sized = {&variant->executable, variant->module, instance->bound, binding.symbols};
    if (variant->backend->prepare)
        instance->workspace_bytes += variant->backend->prepare(cx, instance->device, &sized);
    prepare_constants(cx, instance, variant, sized);
    prepare_externals(cx, instance, &variant->executable, binding.symbols);
    reserve_workspace(cx, instance, instance->workspace_bytes);
    memcpy(instance->symbols, binding.symbols, symbol_bytes);
    instance->variant = variant;
}

static void prepare(Context *cx, void *data) {
    Request *request = data;
    require_argument(cx, request->instance, "the instance");
    instance_prepare(cx, request->instance,
                     bind_sizes(cx, request->instance->program, request->sizes));
}

fxcc_status fxcc_instance_prepare(fxcc_instance *instance, const fxcc_sizes *sizes,
                                  fxcc_error **error) {
    return api_call(prepare, &(Request){instance, sizes, NULL}, error);
}

const Executable *prepared_executable(Context *cx, const fxcc_instance *instance) {
    require_argument(cx, instance, "the instance");
    if (!instance->variant)
        fail(cx, FAIL_ARGUMENT, "the instance is not prepared; call fxcc_instance_prepare first");
    return &instance->variant->executable;
}

int fxcc_instance_output_count(const fxcc_instance *instance) {
    return instance && instance->variant ? instance->variant->executable.signature.outputs.count
                                         : 0;
}

int64_t fxcc_instance_symbol(const fxcc_instance *instance, int index) {
    return instance && fxcc_program_symbol_name(instance->program, index) ? instance->symbols[index]
                                                                          : 0;
}

size_t fxcc_instance_workspace_bytes(const fxcc_instance *instance) {
    return instance && instance->variant ? instance->workspace_bytes : 0;
}

const char *fxcc_instance_schedule(const fxcc_instance *instance) {
    const char *text =
        instance && instance->variant ? instance->variant->executable.schedule : NULL;
    return text ? text : "";
}

fxcc_port describe_port(const Signature *signature, const int64_t *symbols, bool is_input,
                        int index) {
    const Port *port =
        is_input ? &signature->inputs.items[index] : &signature->outputs.items[index];
    const Buffer *buffer = port->view.buffer;
    fxcc_port result = {.struct_size = sizeof result,
                        .name = is_input ? signature->graph->parameters.items[index].name : NULL,
                        .owner_input = -1,
                        .owner_output = -1};
    if (port->number) {
        Scalar value = size_evaluate(port->number, symbols);
        result.kind = FXCC_NUMBER;
        result.dtype = port->number->dtype == DT_INDEX ? FXCC_I64 : (fxcc_dtype)port->number->dtype;
        result.integer = scalar_convert(value, port->number->dtype, DT_I64).i;
        result.real = scalar_convert(value, port->number->dtype, DT_F64).f;
    }
    if (!buffer)
        return result;
    result.kind = FXCC_TENSOR;
    result.dtype = (fxcc_dtype)buffer->dtype;
    result.rank = port->view.rank;
    for (int d = 0; d < result.rank; d++) {
        result.sizes[d] = size_evaluate(port->view.size[d], symbols).i;
        result.strides[d] = size_evaluate(port->view.stride[d], symbols).i;
    }
    result.offset = size_evaluate(port->view.offset, symbols).i;
    result.storage_bytes = (size_t)buffer_bytes(buffer, symbols);
    *(buffer->kind == BUFFER_INPUT ? &result.owner_input : &result.owner_output) = buffer->position;
    result.is_mutated = is_input && buffer->is_mutated;
    result.target = is_input ? signature->graph->parameters.items[index].target : NULL;
    if (is_input && index >= host_input_count(signature->graph))
        result.role =
            signature->roles[index] == INPUT_CONSTANT ? FXCC_ROLE_WEIGHT : FXCC_ROLE_STATE;
    return result;
}

typedef struct {
    const fxcc_instance *instance;
    bool is_input;
    int index;
    fxcc_port *port;
} Question;

static void answer(Context *cx, void *data) {
    Question *question = data;
    const Signature *signature = &prepared_executable(cx, question->instance)->signature;
    int count = question->is_input ? signature->inputs.count : signature->outputs.count;
    if (question->index < 0 || question->index >= count)
        fail(cx, FAIL_ARGUMENT, "there is no %s %d: the graph has %d",
             question->is_input ? "input" : "output", question->index, count);
    fxcc_port port =
        describe_port(signature, question->instance->symbols, question->is_input, question->index);
    port.data = port.role == FXCC_ROLE_USER ? NULL : question->instance->inputs[question->index];
    write_result(cx, question->port, &port, sizeof port);
}

fxcc_status fxcc_instance_input(const fxcc_instance *instance, int index, fxcc_port *port,
                                fxcc_error **error) {
    return api_call(answer, &(Question){instance, true, index, port}, error);
}

fxcc_status fxcc_instance_output(const fxcc_instance *instance, int index, fxcc_port *port,
                                 fxcc_error **error) {
    return api_call(answer, &(Question){instance, false, index, port}, error);
}

static char *address_of(Context *cx, const fxcc_instance *instance, const fxcc_launch *launch,
                        const Buffer *buffer) {
    if (buffer->is_constant)
        return constant_address(instance, buffer);
    buffer = buffer->reuses ? buffer->reuses : buffer;
    int64_t offset = instance->offsets[buffer->id];
    if (launch->lender && buffer->kind == BUFFER_OUTPUT)
        return NULL;
    if (buffer->kind == BUFFER_TEMPORARY)
        return launch->workspace ? (char *)launch->workspace + offset : NULL;
    bool is_input = buffer->kind == BUFFER_INPUT;
    char *given = (is_input ? launch->inputs : launch->outputs)[buffer->position];
    if (!given && buffer_bytes(buffer, instance->symbols))
        fail(cx, FAIL_ARGUMENT, "%s %d is NULL", is_input ? "input" : "output", buffer->position);
    if (given && (uintptr_t)(given - offset) % (unsigned)buffer->alignment)
        fail(cx, FAIL_ARGUMENT, "%s %d is not aligned to %d bytes; %s",
             is_input ? "input" : "output", buffer->position, buffer->alignment,
             buffer->alignment > dtype_size(buffer->dtype) ? "prepare with any_alignment set"
                                                           : "that is the size of its elements");
    return given ? given - offset : NULL;
}

Run instance_run(Context *cx, fxcc_instance *instance, const fxcc_launch *launch) {
    const Signature *signature = &prepared_executable(cx, instance)->signature;
    fxcc_launch own;
    read_options(cx, &own, sizeof own, launch);
    int inputs = fxcc_program_input_count(instance->program);
    if ((own.inputs ? own.input_count : 0) != inputs ||
        (own.outputs ? own.output_count : 0) != signature->outputs.count)
        fail(cx, FAIL_ARGUMENT,
             "the graph has %d inputs and %d outputs; give the launch an address for each", inputs,
             signature->outputs.count);
    if (!own.lender != !instance->loans ||
        (own.lender && !(own.lender->lend && own.lender->release)))
        fail(cx, FAIL_ARGUMENT,
             "give a launch a lender with both its functions exactly when its instance has a "
             "least_loan");
    for (int i = 0; instance->inputs && i < inputs; i++)
        instance->inputs[i] = own.inputs[i];
    own.inputs = instance->inputs ? instance->inputs : own.inputs;
    if (!instance->options.lends_workspace)
        own.workspace = instance->workspaces ? instance->workspaces->memory : NULL;
    if (instance->workspace_bytes && (!own.workspace || (uintptr_t)own.workspace % PACKET_BYTES))
        fail(cx, FAIL_ARGUMENT, "the launch needs an aligned workspace of %zu bytes",
             instance->workspace_bytes);
    EACH (buffer, signature->buffers)
        if ((*buffer)->first_use >= 0)
            instance->addresses[(*buffer)->id] = address_of(cx, instance, &own, *buffer);
    check_footprints(cx, instance->footprints, &own);
    return (Run){&instance->variant->executable,
                 instance->variant->module,
                 instance->bound,
                 instance->symbols,
                 instance->addresses,
                 instance->control,
                 own.stream,
                 own.has_seed != 0,
                 own.seed,
                 own.workspace ? (char *)own.workspace + instance->scratch_offset : NULL,
                 .end_step = instance->variant->executable.steps.count,
                 .lender = own.lender,
                 .externals = instance->externals};
}

static void launch(Context *cx, void *data) {
    Request *request = data;
    Run run = instance_run(cx, request->instance, request->launch);
    run_with_constants(cx, request->instance, &run);
}

fxcc_status fxcc_instance_launch(fxcc_instance *instance, const fxcc_launch *options,
                                 fxcc_error **error) {
    return api_call(launch, &(Request){instance, NULL, options}, error);
}

// Whether a tensor of the launch is off a packet's boundary, unless `binding` already allows it.
static bool is_misaligned(const fxcc_instance *instance, const fxcc_launch *launch,
                          Binding binding) {
    const Signature *signature = &instance->variant->executable.signature;
    for (int i = 0; launch->inputs && i < MIN(launch->input_count, signature->inputs.count); i++) {
        const Buffer *buffer = signature->inputs.items[i].view.buffer;
        if (buffer && buffer->position == i && launch->inputs[i] &&
            ((uintptr_t)launch->inputs[i] - (uintptr_t)instance->offsets[buffer->id]) &
                (uintptr_t)(binding.alignment[i] - 1))
            return true;
    }
    for (int i = 0; launch->outputs && i < MIN(launch->output_count, signature->outputs.count);
         i++) {
        const Buffer *buffer = signature->outputs.items[i].view.buffer;
        if (buffer && buffer->kind == BUFFER_OUTPUT && buffer->position == i &&
            (uintptr_t)launch->outputs[i] % PACKET_BYTES)
            return true;
    }
    return false;
}

// Which addresses count is known only from a prepared variant. Asking the last one first spares a
// host whose tensors are always misaligned two changes of variant in each call.
static void prepare_for(Context *cx, fxcc_instance *instance, const fxcc_launch *launch,
                        Binding binding) {
    bool is_loose = instance->variant && instance->variant->executable.binding.has_loose_outputs &&
                    is_misaligned(instance, launch, binding);
    if (!is_loose)
        instance_prepare(cx, instance, binding);
    if (is_loose || is_misaligned(instance, launch, binding))
        instance_prepare(cx, instance,
                         uniform_binding(cx, instance->program, binding.symbols, true));
}

static void prepare_and_launch(Context *cx, void *data) {
    Request *request = data;
    require_argument(cx, request->instance, "the instance");
    Binding binding = bind_sizes(cx, request->instance->program, request->sizes);
    fxcc_sizes sizes;
    fxcc_launch own;
    read_options(cx, &sizes, sizeof sizes, request->sizes);
    read_options(cx, &own, sizeof own, request->launch);
    own.struct_size = sizeof own;
    if (!own.inputs && sizes.inputs) {
        void **inputs = NEW_ARRAY(cx, void *, sizes.input_count + 1);
        for (int i = 0; i < sizes.input_count; i++)
            inputs[i] = sizes.inputs[i].data;
        own.inputs = inputs;
        own.input_count = sizes.input_count;
    }
    prepare_for(cx, request->instance, &own, binding);
    launch(cx, &(Request){request->instance, NULL, &own});
}

fxcc_status fxcc_instance_run(fxcc_instance *instance, const fxcc_sizes *sizes,
                              const fxcc_launch *options, fxcc_error **error) {
    return api_call(prepare_and_launch, &(Request){instance, sizes, options}, error);
}

const char *instance_check(Context *cx, fxcc_instance *instance, void *stream) {
    require_argument(cx, instance, "the instance");
    fxcc_device *device = instance->device;
    const Executable *executable = instance->variant
                                       ? &instance->variant->executable
                                       : &(Executable){.signature = instance->program->signature};
    const Graph *graph = executable->signature.graph;
    size_t bytes = MAILBOX_BYTES + offsetof(Control, tickets);
    char *mail = arena_alloc(cx, 1, bytes);
    device->backend->read(cx, device, mail, instance->mailbox, bytes, stream);
    const Control *seen = (Control *)(mail + MAILBOX_BYTES);
    if (seen->bad_node <= 0 || seen->bad_node > graph->nodes.count)
        return mail;
    device->backend->write(cx, device, &instance->control->bad_node, &(int32_t){0}, sizeof(int32_t),
                           stream);
    const Node *node = &graph->nodes.items[seen->bad_node - 1];
    cx->source = graph->source;
    cx->at = node->at;
    EACH (message, executable->check_messages)
        if (message->node == seen->bad_node - 1)
            fail(cx, FAIL_INDEX, "'%s' %s %" PRId64, node->name, message->text, seen->bad_index);
    fail(cx, FAIL_INDEX,
         "'%s' met the index %" PRId64
         ", which is out of range; check the inputs that it comes from",
         node->name, seen->bad_index);
}

static void check(Context *cx, void *data) {
    Request *request = data;
    instance_check(cx, request->instance, request->launch->stream);
}

fxcc_status fxcc_instance_check(fxcc_instance *instance, void *stream, fxcc_error **error) {
    return api_call(check, &(Request){instance, NULL, &(fxcc_launch){.stream = stream}}, error);
}
