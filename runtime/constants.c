// Computes only once what depends on constant inputs alone. Where those are all the program's own
// weights, prepare does it, for every instance on the device. Otherwise an instance's first launch
// does.
#include "ir/scalar.h"
#include "runtime/instance.h"
#include "runtime/workspace.h"

#include <stdlib.h>

typedef struct Constants {
    struct Constants *next;
    const Variant *variant;
    void *memory;
    bool is_computed;
    uint64_t sources; // a hash of where the inputs were then
} Constants;

typedef struct {
    fxcc_instance *instance;
    const Variant *variant;
    Run run;
    int64_t bytes;
    char *scratch;
} Setup;

// Those of other variants stay, for the graphs that captured them.
static Constants *find_constants(Context *cx, const Setup *setup, Constants **list) {
    while (*list && (*list)->variant != setup->variant)
        list = &(*list)->next;
    if (!*list)
        (*list = heap_alloc(cx, 1, sizeof **list))->variant = setup->variant;
    fxcc_device *device = setup->instance->device;
    if (!(*list)->memory)
        (*list)->memory = device->backend->allocate(cx, device, (size_t)setup->bytes);
    return *list;
}

static bool shares_constants(const fxcc_instance *instance) {
    for (int i = 0; i < fxcc_program_input_count(instance->program); i++)
        if (instance->program->signature.roles[i] == INPUT_CONSTANT)
            return false;
    return instance->resident;
}

static void free_scratch(void *data) {
    const Setup *setup = data;
    fxcc_device_free(setup->instance->device, setup->scratch);
}

// It has a workspace and a control block of its own, since launches may be using the instance's.
static void compute_shared(Context *cx, Setup *setup) {
    fxcc_instance *instance = setup->instance;
    fxcc_device *device = instance->device;
    LOCK(cx, &instance->program->residents_lock);
    DEFER(cx, free_scratch, setup);
    Constants *shared = instance->constants =
        find_constants(cx, setup, &instance->resident->constants);
    if (shared->is_computed)
        return;
    BufferList buffers = setup->variant->executable.signature.buffers;
    int64_t *offsets = arena_copy(cx, instance->offsets, (size_t)buffers.count, sizeof *offsets);
    size_t buffer_room = (size_t)place_buffers(cx, buffers, setup->run.symbols, 0, offsets);
    size_t library_room = (instance->workspace_bytes - instance->scratch_offset + 7) & -8;
    setup->scratch =
        device->backend->allocate(cx, device, buffer_room + library_room + sizeof(Control));
    Control *cleared = NEW(cx, Control);
    Run run = setup->run;
    run.addresses = instance->addresses;
    run.scratch = setup->scratch + buffer_room;
    run.control = (Control *)(setup->scratch + buffer_room + library_room);
    run.stream = device->setup_stream;
    run.end_step = run.executable->setup_steps;
    EACH (it, buffers) {
        const Buffer *buffer = (*it)->reuses ? (*it)->reuses : *it;
        void **address = &instance->addresses[(*it)->id];
        if ((*it)->is_constant)
            *address = constant_address(instance, *it);
        else if (buffer->kind == BUFFER_TEMPORARY)
            *address = setup->scratch + offsets[buffer->id];
        else if (buffer->kind == BUFFER_INPUT &&
                 buffer->position >= fxcc_program_input_count(instance->program))
            *address = (char *)instance->inputs[buffer->position] - offsets[buffer->id];
    }
    device->backend->write(cx, device, run.control, cleared, sizeof *cleared, run.stream);
    device->backend->run(cx, device, &run);
    device->backend->read(cx, device, cleared, run.control, 1, run.stream); // which waits
    shared->is_computed = true;
}

void prepare_constants(Context *cx, fxcc_instance *instance, const Variant *variant, Run sized) {
    if (!variant->executable.setup_steps)
        return;
    Setup setup = {instance, variant, sized,
                   place_constants(variant->executable.signature.buffers, instance->offsets)};
    if (shares_constants(instance))
        compute_shared(cx, &setup);
    else
        instance->constants = find_constants(cx, &setup, &instance->own_constants);
}

void *constant_address(const fxcc_instance *instance, const Buffer *buffer) {
    return (char *)instance->constants->memory + instance->offsets[buffer->id];
}

static uint64_t hash_sources(const Run *run) {
    const Signature *signature = &run->executable->signature;
    uint64_t sources = 0;
    for (int i = 0; i < signature->inputs.count; i++) {
        const Buffer *buffer = signature->inputs.items[i].view.buffer;
        if (buffer && signature->roles[i] == INPUT_CONSTANT)
            sources = splitmix64(sources, (uintptr_t)run->addresses[buffer->id]);
    }
    return sources;
}

bool skip_setup(const fxcc_instance *instance, Run *run) {
    const Constants *own = instance->constants;
    bool is_done = !run->executable->setup_steps || shares_constants(instance) ||
                   (own->is_computed && own->sources == hash_sources(run));
    run->first_step = is_done ? run->executable->setup_steps : 0;
    return is_done;
}

void run_with_constants(Context *cx, fxcc_instance *instance, Run *run) {
    fxcc_device *device = instance->device;
    const Backend *backend = device->backend;
    Constants *own = skip_setup(instance, run) ? NULL : instance->constants;
    if (own)
        own->is_computed = false;
    run_with_loans(cx, instance, run);
    if (!own)
        return;
    own->sources = hash_sources(run);
    // What a stream captures has not run.
    own->is_computed = !backend->is_capturing || !backend->is_capturing(device, run->stream);
}

void free_constants(fxcc_device *device, Constants **list) {
    while (*list) {
        Constants *own = *list;
        *list = own->next;
        fxcc_device_free(device, own->memory);
        free(own);
    }
}
