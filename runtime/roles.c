// Reads the lists of donated and constant inputs, and computes what depends on constants only once.
#include "runtime/roles.h"

#include "ir/scalar.h"
#include "runtime/workspace.h"

#include <stdlib.h>
#include <string.h>

typedef struct Constants {
    struct Constants *next;
    const Variant *variant;
    void *memory;
    bool is_computed;
    uint64_t sources; // a hash of where the inputs were then
} Constants;

typedef struct {
    int64_t first, last;
} Positions;

static Positions find_inputs(Context *cx, const Graph *graph, const char *word) {
    int named = graph_find_parameter(graph, word);
    Positions found = {named, named};
    if (named < 0) {
        char *end;
        found.first = found.last = strtoll(word, &end, 10);
        if (end[0] == '-' && end[1])
            found.last = strtoll(end + 1, &end, 10);
        found.first = *end ? -1 : found.first;
    }
    if (found.first < 0 || found.last < found.first || found.last >= graph->parameters.count)
        fail(cx, FAIL_ARGUMENT,
             "the graph has no input '%s' to mark; give a name, or positions from 0 as in 2 or 4-9",
             word);
    return found;
}

static void mark(Context *cx, const Graph *graph, const char *list, InputRole role,
                 InputRole *roles) {
    char *rest = format(cx, "%s", list ? list : "");
    for (const char *word; (word = strtok_r(rest, ", ", &rest));) {
        Positions found = find_inputs(cx, graph, word);
        for (int64_t at = found.first; at <= found.last; at++) {
            if (roles[at] && roles[at] != role)
                fail(cx, FAIL_ARGUMENT, "the input '%s' is both donated and constant; choose one",
                     graph->parameters.items[at].name);
            roles[at] = role;
        }
    }
}

const InputRole *read_roles(Context *cx, const Graph *graph, const fxcc_program_options *options) {
    if (!options->donated && !options->constant)
        return NULL;
    InputRole *roles = NEW_ARRAY(cx, InputRole, graph->parameters.count + 1);
    mark(cx, graph, options->donated, INPUT_DONATED, roles);
    mark(cx, graph, options->constant, INPUT_CONSTANT, roles);
    return roles;
}

// The variant's come first in the list. Those of others stay, for the graphs that captured them.
void prepare_constants(Context *cx, fxcc_instance *instance, const Variant *variant) {
    if (!variant->plan.setup_launches)
        return;
    int64_t bytes = place_constants(&variant->plan, instance->offsets);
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
    const Plan *plan = run->plan;
    Constants *own = instance->constants;
    if (!plan->setup_launches) {
        backend->run(cx, device, run);
        return;
    }
    uint64_t sources = 0;
    for (int i = 0; i < plan->inputs.count; i++) {
        const Buffer *buffer = plan->inputs.items[i].view.buffer;
        if (buffer && plan->roles[i] == INPUT_CONSTANT)
            sources = splitmix64(sources, (uintptr_t)run->addresses[buffer->id]);
    }
    own->is_computed &= own->sources == sources;
    run->first_launch = own->is_computed ? plan->setup_launches : 0;
    backend->run(cx, device, run);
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
