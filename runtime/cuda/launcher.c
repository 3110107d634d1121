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

enum { TRAILING_ARGUMENTS = 3 }; // the control block, the seed and whether it was given

typedef struct {
    CUkernel kernel;
    int shared_bytes; // the most that any launch of this kernel asks for
    int cluster;
} Loaded;

typedef struct {
    Driver driver;
    CUlibrary *libraries;
    int library_count;
    int most_arguments;
    int count;
    Loaded launches[];
} Module;

typedef struct {
    void **arguments;       // room for any one launch's
    const Method **methods; // of each library call, at the prepared sizes
    CUfunction functions[];
} Bound;

void unload_launches(void *loaded) {
    Module *module = loaded;
    if (!module)
        return;
    CUstreamCaptureMode mode = CAPTURE_RELAXED;
    bool is_relaxed = !module->driver.capture_mode_exchange(&mode);
    for (int i = 0; i < module->library_count; i++)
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

typedef struct {
    fxcc_device *device;
    const Launch *launches;
    int count;
    const Cubins *given;
    Cubins cubins;
    Module *module;
} Loading;

static void load_in_context(Context *cx, void *data) {
    Loading *job = data;
    const Driver *driver = &((Cuda *)job->device->state)->driver;
    Module *module = job->module =
        heap_alloc(cx, 1, sizeof *module + (size_t)job->count * sizeof(Loaded));
    module->driver = *driver;
    module->count = job->count;
    module->libraries =
        (CUlibrary *)heap_alloc(cx, (size_t)job->cubins.images.count, sizeof(CUlibrary));
    EACH (image, job->cubins.images) {
        check_loaded(cx, driver,
                     driver->library_load(&module->libraries[module->library_count], image->data,
                                          NULL, NULL, 0, NULL, NULL, 0));
        module->library_count++;
    }
    Map most_shared = {0};
    for (int i = 0; i < job->count; i++) {
        const Launch *launch = &job->launches[i];
        Entry entry = job->cubins.entries[i];
        if (!entry.name)
            continue;
        check_loaded(cx, driver,
                     driver->library_kernel(&module->launches[i].kernel,
                                            module->libraries[entry.image], entry.name));
        module->launches[i].cluster = launch->cluster;
        module->most_arguments =
            MAX(module->most_arguments,
                launch->buffers.count + launch->symbols.count + TRAILING_ARGUMENTS);
        if (launch->shared_bytes > map_get_int(&most_shared, entry.name))
            map_put_int(cx, &most_shared, entry.name, launch->shared_bytes);
    }
    for (int i = 0; i < job->count; i++)
        if (job->cubins.entries[i].name)
            module->launches[i].shared_bytes =
                map_get_int(&most_shared, job->cubins.entries[i].name);
}

static void compile_and_load(Context *cx, void *data) {
    Loading *job = data;
    job->cubins = job->given
                      ? *job->given
                      : compile_launches(cx, job->launches, job->count, job->device->target.arch);
    cuda_call(cx, job->device->state, load_in_context, job);
}

void *load_launches(Context *cx, fxcc_device *device, const Launch *launches, int count) {
    return load_cubins(cx, device, launches, count, NULL);
}

void *load_cubins(Context *cx, fxcc_device *device, const Launch *launches, int count,
                  const Cubins *cubins) {
    // The driver copies the cubins, so they and their sources need not live as long as `cx`.
    Context scratch = {.progress = cx->progress};
    Loading job = {device, launches, count, cubins};
    if (!context_try(&scratch, compile_and_load, &job)) {
        unload_launches(job.module);
        pass_on_failure(cx, &scratch);
    }
    context_release(&scratch);
    return job.module;
}

typedef struct {
    const Cuda *cuda;
    const Module *module;
    Bound *bound;
} Binder;

static void bind_in_context(Context *cx, void *data) {
    Binder *job = data;
    const Module *module = job->module;
    const Driver *driver = &module->driver;
    Bound *bound = job->bound = heap_alloc(
        cx, 1,
        sizeof *bound + (size_t)(2 * module->count + module->most_arguments) * sizeof(void *));
    bound->methods = (const Method **)(bound->functions + module->count);
    bound->arguments = (void **)(bound->methods + module->count);
    for (int i = 0; i < module->count; i++) {
        const Loaded *loaded = &module->launches[i];
        if (!loaded->kernel)
            continue;
        check_loaded(cx, driver, driver->kernel_function(&bound->functions[i], loaded->kernel));
        if (loaded->shared_bytes > PORTABLE_SHARED_BYTES)
            driver_check(cx, driver,
                         driver->function_set(bound->functions[i], FUNCTION_SHARED_BYTES,
                                              loaded->shared_bytes),
                         "give a kernel its shared memory");
        if (loaded->cluster > PORTABLE_CLUSTER)
            driver_check(cx, driver,
                         driver->function_set(bound->functions[i], FUNCTION_LARGE_CLUSTERS, 1),
                         "allow a kernel its cluster size");
    }
}

static void bind(Context *cx, void *data) {
    cuda_call(cx, ((Binder *)data)->cuda, bind_in_context, data);
}

void *bind_launches(Context *cx, fxcc_device *device, void *module) {
    Binder job = {device->state, module};
    if (!context_try(cx, bind, &job)) {
        free(job.bound);
        escape(cx);
    }
    return job.bound;
}

size_t prepare_launches(Context *cx, fxcc_device *device, const Plan *plan, const int64_t *symbols,
                        void *bound) {
    const Method **methods = ((Bound *)bound)->methods;
    size_t scratch_bytes = 0;
    for (int i = 0; i < plan->launches.count; i++) {
        const Launch *launch = &plan->launches.items[i];
        if (launch->code)
            continue;
        const Kernel *call = launch->parts.items[0];
        cx->source = plan->graph->source;
        cx->at = plan->graph->nodes.items[call->routine->node].at;
        methods[i] = choose_method(cx, device, call->routine, symbols);
        scratch_bytes = MAX(scratch_bytes, method_scratch_bytes(methods[i]));
    }
    cx->at = (Location){0};
    return scratch_bytes;
}

CUfunction bound_function(const void *bound, int launch) {
    return ((const Bound *)bound)->functions[launch];
}

// CUDA graphs have programmatic dependencies since 12.3. Without one, a kernel only starts later.
static bool may_overlap(fxcc_device *device, void *stream) {
    return ((Cuda *)device->state)->driver_version >= 12030 ||
           !device->backend->is_capturing(device, stream);
}

static void enqueue(Context *cx, fxcc_device *device, const Run *run, int index) {
    const Launch *launch = &run->plan->launches.items[index];
    const Bound *bound = run->bound;
    const Driver *driver = &((Cuda *)device->state)->driver;
    if (!launch->code) {
        enqueue_method(cx, device, bound->methods[index], run, launch->parts.items[0]->routine);
        return;
    }
    int64_t blocks = size_evaluate(launch->blocks, run->symbols).i;
    if (blocks <= 0)
        return;
    if (blocks > INT32_MAX)
        fail(cx, FAIL_UNSUPPORTED,
             "the kernel %s would need %" PRId64 " blocks, more than a grid has; use smaller sizes",
             launch->name, blocks);
    // The driver copies as many bytes as each parameter has, so on a little-endian host a 64-bit
    // symbol also serves as an `int`.
    void **argument = bound->arguments;
    int has_seed = run->has_seed;
    EACH (buffer, launch->buffers)
        *argument++ = (void *)&run->addresses[(*buffer)->id];
    EACH (symbol, launch->symbols)
        *argument++ = (void *)&run->symbols[*symbol];
    if (launch->uses_control)
        *argument++ = (void *)&run->control;
    if (launch->uses_seed) {
        argument[0] = (void *)&run->seed;
        argument[1] = &has_seed;
    }
    bool overlaps = launch->overlaps && may_overlap(device, run->stream);
    LaunchAttribute overlap = {LAUNCH_MAY_OVERLAP, {.flag = 1}};
    LaunchConfig config = {.grid = {(unsigned)blocks, 1, 1},
                           .block = {(unsigned)launch->threads, 1, 1},
                           .shared_bytes = (unsigned)launch->shared_bytes,
                           .stream = run->stream,
                           .attributes = overlaps ? &overlap : NULL,
                           .attribute_count = overlaps};
    CUresult result = driver->launch(&config, bound->functions[index], bound->arguments, NULL);
    if (result)
        driver_check(
            cx, driver, result,
            format(cx, "launch %s (%" PRId64 " blocks of %d threads, cluster %d, %d shared bytes)",
                   launch->name, blocks, launch->threads, MAX(launch->cluster, 1),
                   launch->shared_bytes));
}

typedef struct {
    fxcc_device *device;
    const Run *run;
    int first, end;
} Span;

static void enqueue_span(Context *cx, void *data) {
    const Span *span = data;
    for (int i = span->first; i < span->end; i++)
        enqueue(cx, span->device, span->run, i);
}

void enqueue_launches(Context *cx, fxcc_device *device, const Run *run, int first, int end) {
    const Cuda *cuda = device->state;
    Span span = {device, run, first, end};
    CUcontext current = NULL;
    if (!cuda->driver.context_current(&current) && current == cuda->context)
        enqueue_span(cx, &span);
    else
        cuda_call(cx, cuda, enqueue_span, &span);
}
