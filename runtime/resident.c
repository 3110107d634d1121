// Held inputs in a device's memory. The first instance to be prepared uploads the weights, which
// stay for as long as the program does. Each instance uploads its own state.
#include "runtime/instance.h"

#include <stdlib.h>

enum { BLOB_ALIGNMENT = 256 };

static bool *state_blobs(Context *cx, const fxcc_program *program) {
    bool *is_state = NEW_ARRAY(cx, bool, program->weights.blobs.count);
    const InputRole *role = program->signature.roles + fxcc_program_input_count(program);
    EACH (blob, program->weights.blob_of)
        is_state[*blob] |= *role++ != INPUT_CONSTANT;
    return is_state;
}

// Gives addresses to the blobs that `is_copied` picks, within one allocation.
static void *place_blobs(Context *cx, fxcc_device *device, const Weights *weights,
                         const bool *is_copied, char **addresses) {
    size_t *offsets = NEW_ARRAY(cx, size_t, weights->blobs.count), total = 0;
    for (int i = 0; i < weights->blobs.count; i++) {
        offsets[i] = total;
        if (is_copied[i])
            total += (weights->blobs.items[i].bytes.length + BLOB_ALIGNMENT - 1) & -BLOB_ALIGNMENT;
    }
    char *memory = device->backend->allocate(cx, device, total);
    for (int i = 0; i < weights->blobs.count; i++)
        addresses[i] = is_copied[i] ? memory + offsets[i] : addresses[i];
    return memory;
}

static void write_blobs(Context *cx, const fxcc_instance *instance, const bool *is_copied,
                        char *const *addresses, void *stream) {
    const Weights *weights = &instance->program->weights;
    static const char task[] = "uploading weights";
    int64_t done = 0, total = 0;
    for (int i = 0; i < weights->blobs.count; i++)
        total += is_copied[i] ? (int64_t)weights->blobs.items[i].bytes.length : 0;
    for (int i = 0; i < weights->blobs.count; i++) {
        Bytes bytes = weights->blobs.items[i].bytes;
        if (!is_copied[i] || !bytes.length)
            continue;
        tell_task(cx, task, done, total);
        instance->device->backend->write(cx, instance->device, addresses[i], bytes.data,
                                         bytes.length, stream);
        done += (int64_t)bytes.length;
    }
    if (total)
        tell_task(cx, task, total, total);
}

static void upload_weights(Context *cx, fxcc_instance *instance) {
    fxcc_program *program = instance->program;
    fxcc_device *device = instance->device;
    const Weights *weights = &program->weights;
    LOCK(cx, &program->residents_lock);
    Resident *resident = program->residents;
    while (resident && resident->device != device)
        resident = resident->next;
    if (!resident) {
        resident =
            heap_alloc(cx, 1, sizeof *resident + (size_t)weights->blobs.count * sizeof(char *));
        (resident->device = device)->references++;
        resident->next = program->residents;
        program->residents = resident;
    }
    if (!resident->is_uploaded) {
        check_weights(cx, weights);
        const bool *is_state = state_blobs(cx, program);
        bool *is_copied = NEW_ARRAY(cx, bool, weights->blobs.count);
        for (int i = 0; i < weights->blobs.count; i++) {
            char *start = resident->addresses[i] = (char *)weights->blobs.items[i].bytes.data;
            is_copied[i] = !is_state[i] && (device->backend->allocate != host_allocate ||
                                            (uintptr_t)start % PACKET_BYTES);
        }
        fxcc_device_free(device, resident->memory);
        resident->memory = NULL;
        resident->memory = place_blobs(cx, device, weights, is_copied, resident->addresses);
        write_blobs(cx, instance, is_copied, resident->addresses, device->setup_stream);
        resident->is_uploaded = true;
    }
    instance->resident = resident;
}

void prepare_held_inputs(Context *cx, fxcc_instance *instance) {
    fxcc_program *program = instance->program;
    const Weights *weights = &program->weights;
    if (!weights->blob_of.count || instance->inputs)
        return;
    cx->progress = program->progress;
    upload_weights(cx, instance);
    cx->progress = (Progress){0};
    const bool *is_state = state_blobs(cx, program);
    if (!instance->blobs)
        instance->blobs = (char **)heap_alloc(cx, (size_t)weights->blobs.count, sizeof(char *));
    for (int i = 0; i < weights->blobs.count && !instance->state; i++)
        instance->blobs[i] = instance->resident->addresses[i];
    if (!instance->state)
        instance->state = place_blobs(cx, instance->device, weights, is_state, instance->blobs);
    write_blobs(cx, instance, is_state, instance->blobs, instance->device->setup_stream);
    instance->inputs =
        (void **)heap_alloc(cx, (size_t)program->signature.inputs.count, sizeof(void *));
    int position = fxcc_program_input_count(program);
    EACH (blob, weights->blob_of) {
        fxcc_port port = describe_port(&program->signature, NULL, true, position);
        instance->inputs[position++] =
            instance->blobs[*blob] + (size_t)port.offset * fxcc_dtype_size(port.dtype);
    }
}

typedef struct {
    fxcc_instance *instance;
    void *stream;
} Reset;

static void reset(Context *cx, void *data) {
    const Reset *request = data;
    const fxcc_instance *instance = request->instance;
    require_argument(cx, instance, "the instance");
    if (instance->inputs)
        write_blobs(cx, instance, state_blobs(cx, instance->program), instance->blobs,
                    request->stream);
}

fxcc_status fxcc_instance_reset(fxcc_instance *instance, void *stream, fxcc_error **error) {
    return api_call(reset, &(Reset){instance, stream}, error);
}

void free_residents(fxcc_program *program) {
    while (program->residents) {
        Resident *resident = program->residents;
        program->residents = resident->next;
        free_constants(resident->device, &resident->constants);
        fxcc_device_free(resident->device, resident->memory);
        fxcc_device_close(resident->device);
        free(resident);
    }
}
