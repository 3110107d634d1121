// Each round gives every kernel its next candidate and times the kernels one by one, so the number
// of compilations does not grow with the graph. A trial is an ordinary instance of the same graph
// under a forced schedule, on tensors of the tuner's own.
#include "runtime/cuda/tune.h"

#include "ir/scalar.h"
#include "runtime/instance.h"
#include "runtime/jit/cache.h"

#include <inttypes.h>
#include <string.h>

enum { ROUNDS = 8 };

// What is tried on a kernel of each preset, in the words of a forced schedule.
static const char *const candidates[PRESET_COUNT][ROUNDS] = {
    [PRESET_MAP] = {"unroll=1", "unroll=2", "unroll=4", "vector=4", "vector=8",
                    "inner=128 outer=1"},
    [PRESET_TILE] = {"unroll=1", "unroll=4", "outer=4", "outer=16", "vector=4"},
    [PRESET_ROW] = {"unroll=1", "unroll=2", "unroll=4", "unroll=8", "lean=1", "staged=1", "outer=1",
                    "cluster=2"},
    [PRESET_SPLIT_ROW] = {"inner=128", "inner=256", "inner=512", "inner=1024", "unroll=1",
                          "unroll=2", "unroll=4", "splits=1"},
    [PRESET_COLUMN] = {"outer=8", "outer=32", "inner=8", "inner=32", "unroll=2", "unroll=8",
                       "vector=4", "splits=1"},
    [PRESET_MMA] = {"inner=32 unroll=4", "inner=32 unroll=8", "inner=64 unroll=2",
                    "inner=64 unroll=4"},
};

// A winner must take less than this share of the time, so that noise picks none.
static const double kernel_margin = 0.97, whole_margin = 0.99;
static const char record_header[] = "fxcc tuning 1\n";

typedef struct {
    const char *name; // the node by which a clause finds the kernel
    Preset preset;
    int stores, reads;
    double microseconds;
    const char *winner;
} Tunable;

typedef struct {
    const fxcc_program *program;
    fxcc_device *device;
    Binding binding;
    VEC(void *) memory;
    fxcc_launch launch;
    VEC(Tunable) tunables;
    const char *winners; // as clauses

    // The trial in hand.
    const char *clauses;
    bool times_steps;
    fxcc_program *sibling;
    fxcc_instance *instance;
    fxcc_timing timing;
} Tuner;

static const char *with_clauses(Context *cx, const fxcc_program *program, const char *clauses) {
    return !program->schedule ? clauses
           : *clauses         ? format(cx, "%s; %s", program->schedule, clauses)
                              : program->schedule;
}

static void *allocate_tensor(Context *cx, Tuner *tuner, size_t bytes) {
    PUSH(cx, tuner->memory, NULL);
    return tuner->memory.items[tuner->memory.count - 1] =
               tuner->device->backend->allocate(cx, tuner->device, bytes);
}

// Floats are roughly normal. Integers are zero, which is a valid index.
static const char *sample_of(Context *cx, fxcc_dtype dtype, size_t bytes) {
    char *sample = arena_alloc(cx, bytes, 1);
    for (size_t i = 0; is_float((DType)dtype) && i < bytes / fxcc_dtype_size(dtype); i++) {
        uint64_t bits = splitmix64(0, i), sum = 0;
        for (int part = 0; part < 3; part++)
            sum += bits >> 16 * part & UINT16_MAX;
        fxcc_element_set(dtype, sample, (int64_t)i, 2.0 * (double)sum / UINT16_MAX - 3);
    }
    return sample;
}

static void make_tensors(Context *cx, Tuner *tuner) {
    enum { SAMPLE_BYTES = 1 << 20 };
    const Signature *signature = &tuner->instance->variant->executable.signature;
    fxcc_device *device = tuner->device;
    const char *samples[DT_INDEX] = {0};
    char **storages = NEW_ARRAY(cx, char *, signature->inputs.count);
    void **inputs = NEW_ARRAY(cx, void *, signature->inputs.count),
         **outputs = NEW_ARRAY(cx, void *, signature->outputs.count);
    for (int i = 0; i < signature->inputs.count; i++) {
        fxcc_port port = describe_port(signature, tuner->binding.symbols, true, i);
        if (port.owner_input == i) {
            storages[i] = allocate_tensor(cx, tuner, port.storage_bytes);
            if (!samples[port.dtype])
                samples[port.dtype] = sample_of(cx, port.dtype, SAMPLE_BYTES);
            for (size_t at = 0; at < port.storage_bytes; at += SAMPLE_BYTES)
                device->backend->write(cx, device, storages[i] + at, samples[port.dtype],
                                       MIN(SAMPLE_BYTES, port.storage_bytes - at),
                                       device->setup_stream);
        }
        if (port.owner_input >= 0)
            inputs[i] = storages[port.owner_input] + port.offset * dtype_size((DType)port.dtype);
    }
    for (int i = 0; i < signature->outputs.count; i++) {
        fxcc_port port = describe_port(signature, tuner->binding.symbols, false, i);
        if (port.owner_output == i)
            outputs[i] = allocate_tensor(cx, tuner, port.storage_bytes);
    }
    tuner->launch = (fxcc_launch){sizeof(fxcc_launch),      inputs,
                                  signature->inputs.count,  outputs,
                                  signature->outputs.count, device->setup_stream};
}

static void end_trial(Tuner *tuner) {
    fxcc_instance_destroy(tuner->instance);
    fxcc_program_destroy(tuner->sibling);
    tuner->instance = NULL;
    tuner->sibling = NULL;
}

static void run_trial(Context *cx, void *data) {
    Tuner *tuner = data;
    end_trial(tuner);
    tuner->sibling =
        program_sibling(cx, tuner->program, with_clauses(cx, tuner->program, tuner->clauses));
    instance_create(cx, &tuner->instance, tuner->sibling, tuner->device, NULL);
    instance_prepare(cx, tuner->instance, tuner->binding);
    if (!tuner->launch.struct_size)
        make_tensors(cx, tuner);
    int steps = tuner->times_steps ? tuner->instance->variant->executable.steps.count : 0;
    tuner->timing =
        (fxcc_timing){sizeof(fxcc_timing), .step_microseconds = NEW_ARRAY(cx, double, steps),
                      .step_capacity = steps};
    instance_time(cx, tuner->instance, &tuner->launch, &tuner->timing);
}

// A candidate that does not fit its kernel, or that the GPU refuses to launch, has lost.
static bool survives_trial(Context *cx, Tuner *tuner, const char *clauses, bool times_steps) {
    tuner->clauses = clauses;
    tuner->times_steps = times_steps;
    if (context_try(cx, run_trial, tuner))
        return true;
    if (cx->failure == FAIL_MEMORY)
        escape(cx);
    context_recover(cx);
    return false;
}

// Its name is NULL for a library call, and for kernels of like size that share a grid and so a
// time.
static Tunable tunable_at(Context *cx, const Tuner *tuner, int step) {
    KernelList parts = tuner->instance->variant->executable.steps.items[step].parts;
    const Kernel *kernel = parts.items[parts.count - 1];
    int node = -1;
    EACH (store, kernel->stores)
        node = store->mode == STORE_PARTIAL ? node : MAX(node, store->node);
    if (node < 0 ||
        (parts.count > 1 && kernel_bytes(cx, kernel) < 3 * kernel_bytes(cx, parts.items[0])))
        return (Tunable){0};
    return (Tunable){tuner->program->signature.graph->nodes.items[node].name,
                     kernel->schedule.preset, kernel->stores.count, kernel_reads(cx, kernel).count,
                     tuner->timing.step_microseconds[step]};
}

static void add_clause(Context *cx, Text *clauses, const Tunable *tunable, const char *words) {
    if (words)
        text_printf(cx, clauses, "%s@%s %s %s", clauses->length ? "; " : "", tunable->name,
                    preset_name(tunable->preset), words);
}

static void play_round(Context *cx, Tuner *tuner, int round) {
    Text clauses = {0};
    EACH (tunable, tuner->tunables)
        add_clause(cx, &clauses, tunable, candidates[tunable->preset][round]);
    if (!clauses.length || !survives_trial(cx, tuner, clauses.data, true))
        return;
    for (int step = 0; step < tuner->timing.step_count; step++) {
        Tunable rival = tunable_at(cx, tuner, step);
        // A schedule can change what fuses, and a kernel that does less has not won.
        EACH (tunable, tuner->tunables)
            if (rival.name == tunable->name && rival.stores == tunable->stores &&
                rival.reads == tunable->reads && candidates[tunable->preset][round] &&
                rival.microseconds <
                    (tunable->winner ? 1 : kernel_margin) * tunable->microseconds) {
                tunable->microseconds = rival.microseconds;
                tunable->winner = candidates[tunable->preset][round];
            }
    }
}

static void try_candidates(Context *cx, Tuner *tuner) {
    tuner->clauses = "";
    tuner->times_steps = true;
    run_trial(cx, tuner);
    double untuned = tuner->timing.microseconds;
    for (int step = 0; step < tuner->timing.step_count; step++) {
        Tunable tunable = tunable_at(cx, tuner, step);
        if (tunable.name)
            PUSH(cx, tuner->tunables, tunable);
    }
    for (int round = 0; round < ROUNDS; round++)
        play_round(cx, tuner, round);
    Text clauses = {0};
    EACH (tunable, tuner->tunables)
        add_clause(cx, &clauses, tunable, tunable->winner);
    // Kernels that win alone may lose together, as each leaves the next another cache.
    bool wins = clauses.length && survives_trial(cx, tuner, clauses.data, false) &&
                tuner->timing.microseconds < whole_margin * untuned;
    tuner->winners = wins ? clauses.data : "";
}

// Sizes within a factor of two share a record. Later releases must find it by the same key.
static CacheKey record_key(Context *cx, const Tuner *tuner) {
    const Graph *graph = tuner->program->signature.graph;
    const InputRole *roles = tuner->program->signature.roles;
    Text facts = {0};
    text_printf(cx, &facts, "%s, %d\n%s\n%d", tuner->device->name,
                tuner->device->target.multiprocessors, with_clauses(cx, tuner->program, ""),
                tuner->binding.has_loose_outputs);
    for (int i = 0; i < graph->parameters.count; i++)
        text_printf(cx, &facts, " %d/%d", tuner->binding.alignment[i], roles ? (int)roles[i] : 0);
    for (int i = 0; i < graph->symbols.count; i++)
        text_printf(cx, &facts, " %" PRId64, ceil_power_of_two(tuner->binding.symbols[i]));
    text_printf(cx, &facts, "\n");
    graph_print(cx, &facts, graph);
    return cache_key(record_header, tuner->device->target.arch, facts.data);
}

static void recall_or_measure(Context *cx, void *data) {
    Tuner *tuner = data;
    size_t header = strlen(record_header);
    Cache cache = cache_from_environment(cx);
    cache.of_tunings = true;
    CacheKey key = record_key(cx, tuner);
    Image record = cache_get(cx, &cache, key);
    if (record.length >= header && !memcmp(record.data, record_header, header)) {
        tuner->winners = arena_string(cx, record.data + header, record.length - header);
        return;
    }
    try_candidates(cx, tuner);
    const char *text = format(cx, "%s%s", record_header, tuner->winners);
    cache_put(&cache, key, (Image){text, strlen(text)});
}

const char *tuned_schedule(Context *cx, const fxcc_program *program, fxcc_device *device,
                           Binding binding) {
    SCRATCH(scratch, cx);
    Tuner tuner = {program, device, binding};
    bool is_tuned = context_try(scratch, recall_or_measure, &tuner);
    end_trial(&tuner);
    EACH (memory, tuner.memory)
        fxcc_device_free(device, *memory);
    const char *after = strstr(text_string(&scratch->errors), "error: ");
    const char *cause = after ? after + strlen("error: ") : "out of host memory";
    if (!is_tuned)
        warn(cx, "the kernels were not tuned: %.*s", (int)strcspn(cause, "\n"), cause);
    return format(cx, "%s", with_clauses(cx, program, is_tuned ? tuner.winners : ""));
}
