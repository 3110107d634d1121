// A whole run from host memory, with arguments and results by name. The instance keeps the device's
// copies, so their addresses stay the same and a run that repeats the last can be replayed.
#include "runtime/instance.h"

#include <stdlib.h>
#include <string.h>

enum { TENSOR_ALIGNMENT = 256 };

typedef struct {
    fxcc_port port;
    int64_t strides[MAX_RANK];
    char *values;
} Result;

typedef struct Invoker {
    void *stream;
    void *graph; // of the launch below, once it has repeated

    // Valid while the instance's `preparations` is this one.
    uint64_t preparation;
    char *memory; // on the device: the inputs, then the outputs
    size_t memory_bytes, input_bytes;
    char *staged; // the inputs on the host, laid out likewise
    fxcc_launch launch;
    void **addresses; // of the inputs, then the outputs
    bool has_results;
    char mail[MAILBOX_BYTES]; // where the outputs fit there, they are in the mailbox
    Result *results;          // of the outputs, then the inputs
    int result_count;
} Invoker;

typedef struct {
    fxcc_instance *instance;
    const fxcc_named_value *arguments;
    int count;
} Request;

static void forget_layout(fxcc_device *device, Invoker *invoker) {
    if (invoker->graph)
        device->backend->discard(device, invoker->graph);
    for (int i = 0; i < invoker->result_count; i++)
        free(invoker->results[i].values);
    free(invoker->results);
    free((void *)invoker->addresses);
    free(invoker->staged);
    *invoker = (Invoker){invoker->stream, .memory = invoker->memory, invoker->memory_bytes};
}

void free_invoker(fxcc_instance *instance) {
    Invoker *invoker = instance->invoker;
    if (!invoker)
        return;
    forget_layout(instance->device, invoker);
    fxcc_device_free(instance->device, invoker->memory);
    if (invoker->stream)
        instance->device->backend->close_stream(instance->device, invoker->stream);
    free(invoker);
}

static const char *host_inputs_text(Context *cx, const fxcc_program *program) {
    Text names = {0};
    for (int i = 0; i < fxcc_program_input_count(program); i++)
        text_printf(cx, &names, "%s%s", i ? ", " : "", fxcc_program_input_name(program, i));
    return names.length ? names.data : "none";
}

// In the order of the inputs. The sizes settle an integer that is left out.
static fxcc_value *arrange(Context *cx, const Request *request) {
    const fxcc_program *program = request->instance->program;
    int count = fxcc_program_input_count(program);
    fxcc_value *values = NEW_ARRAY(cx, fxcc_value, count);
    for (int i = 0; request->arguments && i < request->count; i++) {
        const fxcc_named_value *argument = &request->arguments[i];
        require_argument(cx, argument->name, "the name of an argument");
        int position = fxcc_program_find_input(program, argument->name);
        if (position < 0)
            fail(cx, FAIL_ARGUMENT, "the graph has no input '%s'; it takes %s", argument->name,
                 host_inputs_text(cx, program));
        if (values[position].kind != FXCC_NONE)
            fail(cx, FAIL_ARGUMENT, "the input '%s' is given twice; keep one", argument->name);
        values[position] = argument->value;
    }
    for (int i = 0; i < count; i++)
        if (values[i].kind == FXCC_NONE && fxcc_program_input_kind(program, i) == FXCC_TENSOR)
            fail(cx, FAIL_ARGUMENT, "the arguments lack the input '%s'; the graph takes %s",
                 fxcc_program_input_name(program, i), host_inputs_text(cx, program));
    return values;
}

static void lay_out(Context *cx, fxcc_instance *instance, Invoker *invoker) {
    fxcc_device *device = instance->device;
    const Signature *signature = &instance->variant->executable.signature;
    int inputs = fxcc_program_input_count(instance->program), outputs = signature->outputs.count;
    forget_layout(device, invoker);
    size_t *starts = NEW_ARRAY(cx, size_t, inputs + outputs), total = 0;
    for (int i = 0; i < inputs + outputs; i++) {
        bool is_input = i < inputs;
        fxcc_port port =
            describe_port(signature, instance->symbols, is_input, is_input ? i : i - inputs);
        bool owns = is_input ? port.owner_input == i : port.owner_output == i - inputs;
        starts[i] = total;
        if (port.storage_bytes > PTRDIFF_MAX / 2 - total)
            fail(cx, FAIL_MEMORY, "the tensors would hold over 2^62 bytes; use smaller sizes");
        total += owns ? (port.storage_bytes + TENSOR_ALIGNMENT - 1) & -TENSOR_ALIGNMENT : 0;
        invoker->input_bytes = is_input ? total : invoker->input_bytes;
    }
    if (total > invoker->memory_bytes || !invoker->memory) {
        fxcc_device_free(device, invoker->memory);
        invoker->memory = NULL;
        invoker->memory = device->backend->allocate(cx, device, total);
        invoker->memory_bytes = total;
    }
    invoker->staged = heap_alloc(cx, invoker->input_bytes, 1);
    invoker->addresses = (void **)heap_alloc(cx, (size_t)inputs + (size_t)outputs, sizeof(void *));
    for (int i = 0; i < inputs + outputs; i++)
        invoker->addresses[i] = i >= inputs && total - invoker->input_bytes <= MAILBOX_BYTES
                                    ? instance->mailbox + (starts[i] - invoker->input_bytes)
                                    : invoker->memory + starts[i];
    for (int i = 0; i < inputs; i++) {
        fxcc_port port = describe_port(signature, instance->symbols, true, i);
        if (port.kind == FXCC_TENSOR)
            invoker->addresses[i] = invoker->memory + starts[port.owner_input] +
                                    (size_t)port.offset * fxcc_dtype_size(port.dtype);
    }
    invoker->launch = (fxcc_launch){
        sizeof(fxcc_launch), invoker->addresses, inputs, invoker->addresses + inputs, outputs,
        invoker->stream};
    invoker->results =
        heap_alloc(cx, (size_t)outputs + (size_t)signature->inputs.count, sizeof(Result));
    invoker->result_count = outputs + signature->inputs.count;
    invoker->preparation = instance->preparations;
}

static void send_inputs(Context *cx, fxcc_instance *instance, const fxcc_value *values) {
    const Invoker *invoker = instance->invoker;
    for (int i = 0; i < invoker->launch.input_count; i++) {
        if (values[i].kind != FXCC_TENSOR)
            continue;
        fxcc_port port =
            describe_port(&instance->variant->executable.signature, instance->symbols, true, i);
        if (!values[i].data && port.storage_bytes)
            fail(cx, FAIL_ARGUMENT, "the input '%s' has no data", port.name);
        copy_elements(invoker->staged + ((char *)invoker->addresses[i] - invoker->memory),
                      port.dtype, port.strides, &values[i]);
    }
    const Backend *backend = instance->device->backend;
    if (invoker->input_bytes)
        (backend->send ? backend->send : backend->write)(cx, instance->device, invoker->memory,
                                                         invoker->staged, invoker->input_bytes,
                                                         invoker->stream);
}

static void invoke(Context *cx, void *data) {
    const Request *request = data;
    fxcc_instance *instance = request->instance;
    require_argument(cx, instance, "the instance");
    if (instance->options.lends_workspace || instance->options.least_loan)
        fail(cx, FAIL_ARGUMENT,
             "invoking lends no memory; create the instance without "
             "lends_workspace and least_loan, or use fxcc_instance_run");
    fxcc_device *device = instance->device;
    const Backend *backend = device->backend;
    Invoker *invoker = instance->invoker =
        instance->invoker ? instance->invoker : heap_alloc(cx, 1, sizeof *invoker);
    invoker->has_results = false;
    if (backend->open_stream && !invoker->stream)
        invoker->stream = backend->open_stream(cx, device);
    int count = fxcc_program_input_count(instance->program);
    const fxcc_value *values = arrange(cx, request);
    fxcc_value *shapes = arena_copy(cx, values, (size_t)count, sizeof *values);
    for (int i = 0; i < count; i++)
        shapes[i].strides = shapes[i].data = NULL;
    fxcc_sizes sizes = {sizeof sizes, .inputs = shapes, count};
    instance_prepare(cx, instance, bind_sizes(cx, instance->program, &sizes));
    bool repeats = invoker->preparation == instance->preparations;
    if (!repeats)
        lay_out(cx, instance, invoker);
    send_inputs(cx, instance, values);
    if (!invoker->graph) {
        Run run = instance_run(cx, instance, &invoker->launch);
        // The host's functions expect to be called every time.
        if (repeats && backend->capture && !instance->program->has_foreign_ops &&
            skip_setup(instance, &run))
            invoker->graph = backend->capture(cx, device, &run);
        else
            run_with_constants(cx, instance, &run);
    }
    if (invoker->graph)
        backend->replay(cx, device, invoker->graph, invoker->stream);
    memcpy(invoker->mail, instance_check(cx, instance, invoker->stream), MAILBOX_BYTES);
    invoker->has_results = true;
}

fxcc_status fxcc_instance_invoke(fxcc_instance *instance, const fxcc_named_value *arguments,
                                 int count, fxcc_error **error) {
    return api_call(invoke, &(Request){instance, arguments, count}, error);
}

typedef struct {
    fxcc_instance *instance;
    const char *name;
    fxcc_value *value;
} Question;

// Its place in `results`.
static int find_result(Context *cx, const fxcc_instance *instance, const char *name) {
    const Signature *signature = &instance->variant->executable.signature;
    int outputs = signature->outputs.count,
        output = fxcc_program_find_output(instance->program, name);
    if (output >= 0 && output < outputs)
        return output;
    EACH (parameter, signature->graph->parameters)
        if (!strcmp(parameter->name, name) ||
            (parameter->target && !strcmp(parameter->target, name)))
            return outputs + (int)(parameter - signature->graph->parameters.items);
    Text names = {0};
    EACH (named, signature->graph->output_names)
        text_printf(cx, &names, "%s, ", named->name);
    fail(cx, FAIL_ARGUMENT, "the graph has no output or input '%s'; its outputs are %s%sout0%s",
         name, text_string(&names), names.length ? "or " : "",
         outputs > 1 ? format(cx, " to out%d", outputs - 1) : "");
}

static const char *storage_of(const fxcc_instance *instance, const fxcc_port *port) {
    const fxcc_launch *launch = &instance->invoker->launch;
    int owner = port->owner_input;
    if (owner < 0)
        return launch->outputs[port->owner_output];
    fxcc_port input =
        describe_port(&instance->variant->executable.signature, instance->symbols, true, owner);
    const char *first = (owner < launch->input_count ? launch->inputs : instance->inputs)[owner];
    return first - (size_t)input.offset * fxcc_dtype_size(input.dtype);
}

static void fetch(Context *cx, const fxcc_instance *instance, Result *result) {
    const fxcc_port *port = &result->port;
    fxcc_device *device = instance->device;
    size_t size = fxcc_dtype_size(port->dtype), count = 1, span = 1;
    bool is_row_major = true;
    for (int d = port->rank - 1; d >= 0; d--) {
        result->strides[d] = (int64_t)count;
        is_row_major &= port->sizes[d] == 1 || port->strides[d] == result->strides[d];
        span += (size_t)(port->sizes[d] - 1) * (size_t)port->strides[d];
        if (__builtin_mul_overflow(count, port->sizes[d], &count))
            fail(cx, FAIL_MEMORY, "the result would hold over 2^64 elements; use smaller sizes");
    }
    if (!result->values)
        result->values = heap_alloc(cx, count, size);
    if (!count)
        return;
    char *image = is_row_major ? result->values : arena_alloc(cx, span, size);
    const char *first = storage_of(instance, port) + (size_t)port->offset * size;
    uintptr_t in_mailbox = (uintptr_t)first - (uintptr_t)instance->mailbox;
    if (in_mailbox < MAILBOX_BYTES)
        memcpy(image, instance->invoker->mail + in_mailbox, span * size);
    else
        device->backend->read(cx, device, image, first, span * size, instance->invoker->stream);
    if (!is_row_major)
        copy_elements(
            result->values, port->dtype, NULL,
            &(fxcc_value){FXCC_TENSOR, port->dtype, port->rank, port->sizes, port->strides, image});
}

static void answer(Context *cx, void *data) {
    const Question *question = data;
    const fxcc_instance *instance = question->instance;
    require_argument(cx, instance, "the instance");
    require_argument(cx, question->name, "the name");
    require_argument(cx, question->value, "the place for the value");
    const Invoker *invoker = instance->invoker;
    if (!invoker || !invoker->has_results || invoker->preparation != instance->preparations)
        fail(cx, FAIL_ARGUMENT, "the instance has no results; call fxcc_instance_invoke first");
    int place = find_result(cx, instance, question->name), outputs = invoker->launch.output_count;
    Result *result = &invoker->results[place];
    fxcc_port *port = &result->port;
    *port = describe_port(&instance->variant->executable.signature, instance->symbols,
                          place >= outputs, place >= outputs ? place - outputs : place);
    if (port->kind == FXCC_TENSOR)
        fetch(cx, instance, result);
    void *values =
        port->dtype == FXCC_F64 && port->kind == FXCC_NUMBER ? (void *)&port->real : result->values;
    *question->value = (fxcc_value){port->kind,      port->dtype, port->rank,   port->sizes,
                                    result->strides, values,      port->integer};
}

fxcc_status fxcc_instance_result(fxcc_instance *instance, const char *name, fxcc_value *value,
                                 fxcc_error **error) {
    return api_call(answer, &(Question){instance, name, value}, error);
}
