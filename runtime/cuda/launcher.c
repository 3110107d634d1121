// Kernels on the GPU, in three steps. Loading gives the driver the cubins and is tied to no
// context, so a program's variants serve every GPU of a kind. Binding puts them into one context,
// so that a launch has nothing left to load. Launching only points at the arguments.
#include "ir/index.h"
#include "ir/map.h"
#include "runtime/cuda/cuda.h"
#include "runtime/jit/cubins.h"
#include "runtime/library/gpu.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    CUkernel kernel;
    int shared_bytes; // the most that any launch of this kernel asks for
    int cluster;
} Loaded;

typedef struct {
    Driver driver;
    CUlibrary *libraries; // by image; a bundle has some that this variant does not use
    int library_count;
    int most_arguments;
    int count;
    Loaded steps[];
} Module;

typedef struct {
    const void **arguments; // room for any one kernel's
    const Method **methods; // of each library call, at the prepared sizes
    CUfunction functions[];
} Bound;

void unload_steps(void *loaded) {
    Module *module = loaded;
    if (!module)
        return;
    CUstreamCaptureMode mode = CAPTURE_RELAXED;
    bool is_relaxed = !module->driver.capture_mode_exchange(&mode);
    for (int i = 0; i < module->library_count; i++)
        if (module->libraries[i])
            module->driver.library_unload(module->libraries[i]);
    if (is_relaxed)
        module->driver.capture_mode_exchange(&mode);
    free((void *)module->libraries);
    free(module);
}

static void check_loaded(Context *cx, const Driver *driver, CUresult result) {
    if (result == DRIVER_INVALID_IMAGE || result == DRIVER_NO_BINARY_FOR_GPU)
        fail(cx, FAIL_UNAVAILABLE,
             "the NVIDIA driver refuses NVRTC's output: %s; update the driver, or compile with "
             "an NVRTC of its CUDA version: %s",
             driver_error_text(cx, driver, result), toolkit_advice(cx, &nvrtc_library));
    driver_check(cx, driver, result, "load the kernels");
}

void *load_steps(Context *outer, fxcc_device *device, const Step *steps, int count,
                 const ImageList *images) {
    // The driver copies the cubins, so they and their sources need not live as long as `outer`.
    SCRATCH(cx, outer);
    cx->progress = outer->progress;
    ImageList compiled = {0};
    if (!images) {
        Step *own = arena_copy(cx, steps, (size_t)count, sizeof *own);
        compile_steps(cx, own, count, device->target.arch, &compiled);
        steps = own;
        images = &compiled;
    }
    const Driver *driver = &((Cuda *)device->state)->driver;
    Module *module = heap_alloc(cx, 1, sizeof *module + (size_t)count * sizeof(Loaded));
    module->driver = *driver;
    ON_FAILURE(cx, unload_steps, module);
    IN_CONTEXT(cx, device->state);
    module->count = count;
    module->libraries = (CUlibrary *)heap_alloc(cx, (size_t)images->count, sizeof(CUlibrary));
    module->library_count = images->count;
    Map roomiest = {0}; // function -> the step that gives it the most shared memory
    for (int i = 0; i < count; i++) {
        const Step *step = &steps[i];
        if (step->kind != STEP_KERNEL)
            continue;
        CUlibrary library = module->libraries[step->image];
        if (!library)
            check_loaded(cx, driver,
                         driver->library_load(&library, images->items[step->image].data, NULL, NULL,
                                              0, NULL, NULL, 0));
        module->libraries[step->image] = library;
        check_loaded(cx, driver,
                     driver->library_kernel(&module->steps[i].kernel, library, step->function));
        module->steps[i].cluster = step->cluster;
        module->most_arguments = MAX(module->most_arguments, kernel_arguments(NULL, step, NULL));
        const Step *other = names_get(&roomiest, step->function);
        if (!other || step->shared_bytes > other->shared_bytes)
            names_put(cx, &roomiest, step->function, step);
    }
    for (int i = 0; i < count; i++)
        if (module->steps[i].kernel)
            module->steps[i].shared_bytes =
                ((Step *)names_get(&roomiest, steps[i].function))->shared_bytes;
    return module;
}

void *bind_steps(Context *cx, fxcc_device *device, void *loaded) {
    const Module *module = loaded;
    const Driver *driver = &module->driver;
    size_t pointers = 2 * (size_t)module->count + (size_t)module->most_arguments;
    Bound *bound = heap_alloc(cx, 1, sizeof *bound + pointers * sizeof(void *));
    ON_FAILURE(cx, free, bound);
    IN_CONTEXT(cx, device->state);
    bound->methods = (const Method **)(bound->functions + module->count);
    bound->arguments = (const void **)(bound->methods + module->count);
    for (int i = 0; i < module->count; i++) {
        const Loaded *step = &module->steps[i];
        if (!step->kernel)
            continue;
        check_loaded(cx, driver, driver->kernel_function(&bound->functions[i], step->kernel));
        if (step->shared_bytes > PORTABLE_SHARED_BYTES)
            driver_check(cx, driver,
                         driver->function_set(bound->functions[i], FUNCTION_SHARED_BYTES,
                                              step->shared_bytes),
                         "give a kernel its shared memory");
        if (step->cluster > PORTABLE_CLUSTER)
            driver_check(cx, driver,
                         driver->function_set(bound->functions[i], FUNCTION_LARGE_CLUSTERS, 1),
                         "allow a kernel its cluster size");
    }
    return bound;
}

CUfunction bound_function(const void *bound, int step) {
    return ((const Bound *)bound)->functions[step];
}

// CUDA graphs have programmatic dependencies since 12.3. Without one, a kernel only starts later.
static bool may_overlap(fxcc_device *device, void *stream) {
    return ((Cuda *)device->state)->driver_version >= 12030 ||
           !device->backend->is_capturing(device, stream);
}

static void enqueue_kernel(Context *cx, fxcc_device *device, const Run *run, int index) {
    const Step *step = &run->executable->steps.items[index];
    const Bound *bound = run->bound;
    const Driver *driver = &((Cuda *)device->state)->driver;
    int64_t blocks = size_evaluate(step->blocks, run->symbols).i;
    if (blocks <= 0)
        return;
    if (blocks > INT32_MAX)
        fail(cx, FAIL_UNSUPPORTED,
             "the kernel %s would need %" PRId64 " blocks, more than a grid has; use smaller sizes",
             step->name, blocks);
    // The driver copies as many bytes as each parameter has, so on a little-endian host a 64-bit
    // value also serves as an `int`.
    kernel_arguments(run, step, bound->arguments);
    // It counts on the kernel before it to wait for others' work, but an empty one is not launched.
    bool overlaps = step->overlaps && may_overlap(device, run->stream) &&
                    !(index && step[-1].kind == STEP_KERNEL &&
                      size_evaluate(step[-1].blocks, run->symbols).i <= 0);
    LaunchAttribute overlap = {LAUNCH_MAY_OVERLAP, {.flag = 1}};
    LaunchConfig config = {.grid = {(unsigned)blocks, 1, 1},
                           .block = {(unsigned)step->threads, 1, 1},
                           .shared_bytes = (unsigned)step->shared_bytes,
                           .stream = run->stream,
                           .attributes = overlaps ? &overlap : NULL,
                           .attribute_count = overlaps};
    CUresult result =
        driver->launch(&config, bound->functions[index], (void **)bound->arguments, NULL);
    if (result)
        driver_check(
            cx, driver, result,
            format(cx, "launch %s (%" PRId64 " blocks of %d threads, cluster %d, %d shared bytes)",
                   step->name, blocks, step->threads, MAX(step->cluster, 1), step->shared_bytes));
}

static size_t prepare_call(Context *cx, fxcc_device *device, const Run *run, int index) {
    const Routine *call = run->executable->steps.items[index].call;
    const Method **methods = ((Bound *)run->bound)->methods;
    cx->at = run->executable->signature.graph->nodes.items[call->node].at;
    methods[index] = choose_method(cx, device, call, run->symbols);
    return method_scratch_bytes(methods[index]);
}

static void enqueue_call(Context *cx, fxcc_device *device, const Run *run, int index) {
    enqueue_method(cx, device, ((Bound *)run->bound)->methods[index], run,
                   run->executable->steps.items[index].call);
}

static void enqueue_external(Context *cx, fxcc_device *device, const Run *run, int index) {
    call_external(cx, run, index);
}

static const struct {
    void (*enqueue)(Context *cx, fxcc_device *device, const Run *run, int index);
    // Optional. Returns the scratch that the step needs.
    size_t (*prepare)(Context *cx, fxcc_device *device, const Run *run, int index);
} kinds[STEP_KINDS] = {[STEP_CALL] = {enqueue_call, prepare_call},
                       [STEP_KERNEL] = {enqueue_kernel},
                       [STEP_EXTERNAL] = {enqueue_external}};

size_t prepare_steps(Context *cx, fxcc_device *device, const Run *run) {
    const Step *steps = run->executable->steps.items;
    size_t most = 0;
    cx->source = run->executable->signature.graph->source;
    for (int i = 0; i < run->executable->steps.count; i++) {
        size_t bytes =
            kinds[steps[i].kind].prepare ? kinds[steps[i].kind].prepare(cx, device, run, i) : 0;
        most = MAX(most, bytes);
    }
    cx->at = (Location){0};
    return most;
}

void enqueue_steps(Context *cx, fxcc_device *device, const Run *run, int first, int end) {
    const Cuda *cuda = device->state;
    CUcontext current = NULL;
    bool is_current = !cuda->driver.context_current(&current) && current == cuda->context;
    Entry entry = is_current ? (Entry){0} : cuda_enter(cx, cuda);
    DEFER(cx, cuda_leave, &entry);
    for (int i = first; i < end; i++)
        kinds[run->executable->steps.items[i].kind].enqueue(cx, device, run, i);
}
