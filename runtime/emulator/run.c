// Runs an executable's steps in turn, giving each kernel its arguments and the memory that it may
// touch.
#include "ir/index.h"
#include "runtime/emulator/emulator.h"
#include "runtime/reference/routines.h"

#include <inttypes.h>
#include <string.h>

static EmuRegion region_of(const Run *run, const Buffer *buffer) {
    int64_t bytes = buffer_bytes(buffer, run->symbols);
    return (EmuRegion){(uintptr_t)run->addresses[buffer->id], (unsigned long)bytes,
                       buffer->kind != BUFFER_INPUT || buffer->is_mutated, buffer->name};
}

// An atomic update of a narrow element goes through the aligned word that holds it.
static EmuRegion reachable_region(const Run *run, const Step *step, const Buffer *buffer) {
    enum { WORD = 4 };
    EmuRegion region = region_of(run, buffer);
    if (ANY(atomic, step->atomics, *atomic == buffer)) {
        region.bytes = (region.start % WORD + region.bytes + WORD - 1) / WORD * WORD;
        region.start -= region.start % WORD;
    }
    return region;
}

// What a kernel forgets to write then reads as NaN or -1, never as an earlier run's answer.
static void poison_new_buffers(const Run *run, int index) {
    EACH (it, run->executable->signature.buffers) {
        const Buffer *buffer = *it;
        if (buffer->kind != BUFFER_INPUT && !buffer->reuses && buffer->first_use == index &&
            run->addresses[buffer->id])
            memset(run->addresses[buffer->id], EMU_POISON, region_of(run, buffer).bytes);
    }
}

static void require_launchable(Context *cx, const Target *target, const Step *step, int64_t blocks,
                               int cluster) {
    enum { MAX_THREADS = 1024 };
    if (step->threads < 1 || step->threads > MAX_THREADS || blocks < 0 || blocks > INT32_MAX ||
        cluster > target->max_cluster || blocks % cluster ||
        step->shared_bytes > target->shared_bytes)
        fail(cx, FAIL_INTERNAL,
             "internal error: sm_%d cannot launch %s with %" PRId64 " blocks of %d threads, "
             "clusters of %d and %d bytes of shared memory; please report this graph",
             target->arch, step->name, blocks, step->threads, cluster, step->shared_bytes);
}

static void run_kernel(Context *cx, const Run *run, int index) {
    EmuModule *module = run->module;
    const Step *step = &run->executable->steps.items[index];
    int64_t blocks = size_evaluate(step->blocks, run->symbols).i;
    int cluster = MAX(step->cluster, 1), count = kernel_arguments(run, step, NULL);
    require_launchable(cx, &run->executable->target, step, blocks, cluster);

    const void **places = NEW_ARRAY(cx, const void *, count);
    unsigned long long *arguments = NEW_ARRAY(cx, unsigned long long, count);
    kernel_arguments(run, step, places);
    for (int i = 0; i < count; i++)
        memcpy(&arguments[i], places[i], sizeof *arguments);
    VEC(EmuRegion) regions = {0};
    EACH (buffer, step->buffers)
        PUSH(cx, regions, reachable_region(run, step, *buffer));
    if (step->uses_control)
        PUSH(cx, regions, (EmuRegion){(uintptr_t)run->control, sizeof(Control), true, "control"});
    emulate_grid(cx, module, step,
                 &(EmuGrid){.entry = module->entries[index],
                            .arguments = arguments,
                            .blocks = (unsigned)blocks,
                            .threads = (unsigned)step->threads,
                            .cluster = (unsigned)cluster,
                            .regions = regions.items,
                            .region_count = regions.count,
                            .shared_bytes = (unsigned long)step->shared_bytes});
}

static void run_call(Context *cx, const Run *run, int index) {
    run_library_on_host(cx, run, run->executable->steps.items[index].call);
}

void emulator_run(Context *cx, fxcc_device *device, const Run *run) {
    static void (*const runners[STEP_KINDS])(Context *, const Run *, int) = {
        [STEP_CALL] = run_call, [STEP_KERNEL] = run_kernel, [STEP_EXTERNAL] = call_external};
    for (int i = run->first_step; i < run->end_step; i++) {
        poison_new_buffers(run, i);
        runners[run->executable->steps.items[i].kind](cx, run, i);
    }
}
