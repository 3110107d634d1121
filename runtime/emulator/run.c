// Runs a plan's launches in turn, giving each its arguments and the memory that it may touch.
#include "ir/index.h"
#include "runtime/emulator/emulator.h"
#include "runtime/reference/routines.h"

#include <inttypes.h>
#include <string.h>

static EmuRegion region_of(const Run *run, const Buffer *buffer) {
    int64_t bytes = size_evaluate(buffer->elements, run->symbols).i * dtype_size(buffer->dtype);
    return (EmuRegion){(uintptr_t)run->addresses[buffer->id], (unsigned long)bytes,
                       buffer->kind != BUFFER_INPUT || buffer->is_mutated, buffer->name};
}

// An atomic update of a narrow element goes through the aligned word that holds it.
static EmuRegion reachable_region(const Run *run, const Launch *launch, const Buffer *buffer) {
    enum { WORD = 4 };
    EmuRegion region = region_of(run, buffer);
    bool is_atomic = false;
    EACH (part, launch->parts)
        EACH (store, (*part)->stores)
            is_atomic |= store->buffer->memory == buffer && store->mode != STORE_SET &&
                         store->mode != STORE_PARTIAL;
    if (is_atomic) {
        region.bytes = (region.start % WORD + region.bytes + WORD - 1) / WORD * WORD;
        region.start -= region.start % WORD;
    }
    return region;
}

// What a kernel forgets to write then reads as NaN or -1, never as an earlier run's answer.
static void poison_new_buffers(const Run *run, int launch) {
    EACH (it, run->plan->buffers) {
        const Buffer *buffer = *it;
        if (buffer->kind != BUFFER_INPUT && !buffer->reuses && buffer->first_use == launch &&
            run->addresses[buffer->id])
            memset(run->addresses[buffer->id], EMU_POISON, region_of(run, buffer).bytes);
    }
}

static void require_launchable(Context *cx, const Target *target, const Launch *launch,
                               int64_t blocks, int cluster) {
    enum { MAX_THREADS = 1024 };
    if (launch->threads < 1 || launch->threads > MAX_THREADS || blocks < 0 || blocks > INT32_MAX ||
        cluster > target->max_cluster || blocks % cluster ||
        launch->shared_bytes > target->shared_bytes)
        fail(cx, FAIL_INTERNAL,
             "internal error: sm_%d cannot launch %s with %" PRId64 " blocks of %d threads, "
             "clusters of %d and %d bytes of shared memory; please report this graph",
             target->arch, launch->name, blocks, launch->threads, cluster, launch->shared_bytes);
}

static void run_launch(Context *cx, const Run *run, int index) {
    EmuModule *module = run->module;
    const Launch *launch = &run->plan->launches.items[index];
    int64_t blocks = size_evaluate(launch->blocks, run->symbols).i;
    int cluster = MAX(launch->cluster, 1);
    require_launchable(cx, &run->plan->target, launch, blocks, cluster);

    VEC(unsigned long long) arguments = {0};
    VEC(EmuRegion) regions = {0};
    EACH (buffer, launch->buffers) {
        PUSH(cx, arguments, (uintptr_t)run->addresses[(*buffer)->id]);
        PUSH(cx, regions, reachable_region(run, launch, *buffer));
    }
    EACH (symbol, launch->symbols)
        PUSH(cx, arguments, (unsigned long long)run->symbols[*symbol]);
    if (launch->uses_control) {
        PUSH(cx, arguments, (uintptr_t)run->control);
        PUSH(cx, regions, (EmuRegion){(uintptr_t)run->control, sizeof(Control), true, "control"});
    }
    if (launch->uses_seed) {
        PUSH(cx, arguments, run->seed);
        PUSH(cx, arguments, run->has_seed);
    }
    emulate_grid(cx, module, launch,
                 &(EmuGrid){.entry = module->entries[index],
                            .arguments = arguments.items,
                            .blocks = (unsigned)blocks,
                            .threads = (unsigned)launch->threads,
                            .cluster = (unsigned)cluster,
                            .regions = regions.items,
                            .region_count = regions.count,
                            .shared_bytes = (unsigned long)launch->shared_bytes});
}

void emulator_run(Context *cx, fxcc_device *device, const Run *run) {
    for (int i = run->first_launch; i < run->plan->launches.count; i++) {
        poison_new_buffers(run, i);
        const Launch *launch = &run->plan->launches.items[i];
        if (launch->code)
            run_launch(cx, run, i);
        else
            run_library_on_host(cx, run, launch->parts.items[0]->routine);
    }
}
