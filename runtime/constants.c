// Computes only once what depends on constant inputs alone.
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

// The variant's come first in the list. Those of others stay, for the graphs that captured them.
void prepare_constants(Context *cx, fxcc_instance *instance, const Variant *variant) {
    if (!variant->executable.setup_steps)
        return;
    int64_t bytes = place_constants(variant->executable.signature.buffers, instance->offsets);
    Constants **link = &instance->constants;
    while (*link && (*link)->variant != variant)
        link = &(*link)->next;
    Constants *own = *link ? *link : heap_alloc(cx, 1, sizeof *own);
    *link = own->next;
    own->next = instance->constants;
    own->variant = variant;
    instance->constants = own;
    if (!own->memory)
        own->memory = instance->device->backend->allocate(cx, instance->device, (size_t)bytes);
}

void *constant_address(const fxcc_instance *instance, const Buffer *buffer) {
    return (char *)instance->constants->memory + instance->offsets[buffer->id];
}

void run_with_constants(Context *cx, fxcc_instance *instance, Run *run) {
    fxcc_device *device = instance->device;
    const Backend *backend = device->backend;
    const Signature *signature = &run->executable->signature;
    Constants *own = instance->constants;
    if (!run->executable->setup_steps) {
        run_with_loans(cx, instance, run);
        return;
    }
    uint64_t sources = 0;
    for (int i = 0; i < signature->inputs.count; i++) {
        const Buffer *buffer = signature->inputs.items[i].view.buffer;
        if (buffer && signature->roles[i] == INPUT_CONSTANT)
            sources = splitmix64(sources, (uintptr_t)run->addresses[buffer->id]);
    }
    own->is_computed &= own->sources == sources;
    run->first_step = own->is_computed ? run->executable->setup_steps : 0;
    run_with_loans(cx, instance, run);
    own->sources = sources;
    // What a stream captures has not run.
    own->is_computed =
        own->is_computed || !backend->is_capturing || !backend->is_capturing(device, run->stream);
}

void free_constants(fxcc_instance *instance) {
    while (instance->constants) {
        Constants *own = instance->constants;
        instance->constants = own->next;
        fxcc_device_free(instance->device, own->memory);
        free(own);
    }
}
