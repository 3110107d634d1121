// The CUDA backend: a context that is borrowed and never created, and memory in it.
#include "runtime/cuda/cuda.h"

#include "runtime/library/gpu.h"

#include <stdlib.h>

Entry cuda_enter(Context *cx, const Cuda *cuda) {
    Entry entry = {&cuda->driver, CAPTURE_RELAXED};
    CUresult result = entry.driver->context_push(cuda->context);
    if (result && !cx)
        return (Entry){0};
    driver_check(cx, entry.driver, result, "use the GPU's context");
    entry.is_relaxed = !entry.driver->capture_mode_exchange(&entry.mode);
    return entry;
}

void cuda_leave(void *entry) {
    Entry *own = entry;
    if (own->is_relaxed)
        own->driver->capture_mode_exchange(&own->mode);
    if (own->driver)
        own->driver->context_pop(&(CUcontext){NULL});
}

static int gpu_attribute(Context *cx, const Cuda *cuda, CUdevice_attribute which) {
    int value = 0;
    driver_check(cx, &cuda->driver, cuda->driver.device_attribute(&value, which, cuda->gpu),
                 "read the GPU's properties");
    return value;
}

static void choose_context(Context *cx, Cuda *cuda, const fxcc_device_options *options) {
    const Driver *driver = &cuda->driver;
    if (!options->has_gpu)
        driver_check(cx, driver, driver->context_current(&cuda->context),
                     "find the current context");
    if (cuda->context) {
        driver_check(cx, driver, driver->context_device(&cuda->gpu), "find the context's GPU");
        return;
    }
    int ordinal = options->has_gpu ? options->gpu : 0;
    if (driver->device_get(&cuda->gpu, ordinal))
        fail(cx, FAIL_UNAVAILABLE, "there is no GPU %d; check nvidia-smi and CUDA_VISIBLE_DEVICES",
             ordinal);
    driver_check(cx, driver, driver->primary_retain(&cuda->context, cuda->gpu), "start the GPU");
    cuda->retains_context = true;
}

static void *open_stream(Context *cx, fxcc_device *device) {
    IN_CONTEXT(cx, device->state);
    CUstream stream;
    driver_check(cx, entry.driver, entry.driver->stream_create(&stream, STREAM_NON_BLOCKING),
                 "create a stream");
    return stream;
}

static void close_stream(fxcc_device *device, void *stream) {
    Entry entry = cuda_enter(NULL, device->state);
    if (entry.driver)
        entry.driver->stream_destroy(stream);
    cuda_leave(&entry);
}

// A part of a GPU, such as a MIG slice, may run smaller clusters than its architecture does. The
// driver tells only for a given kernel, so it is given an empty one whose blocks each fill a
// multiprocessor. That is PTX, since a bundle's host has no NVRTC. Where the driver may not compile
// PTX, the architecture's figure stands.
static void limit_clusters(const Driver *driver, fxcc_device *device) {
    static const char probe[] = ".version 7.8\n.target sm_90\n.address_size 64\n"
                                ".visible .entry fxcc_probe()\n{\nret;\n}\n";
    Target *target = &device->target;
    LaunchConfig config = {.grid = {(unsigned)target->max_cluster, 1, 1},
                           .block = {128, 1, 1},
                           .shared_bytes = (unsigned)target->shared_bytes,
                           .stream = device->setup_stream};
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    int largest;
    if (driver->library_load(&library, probe, NULL, NULL, 0, NULL, NULL, 0))
        return;
    if (!driver->library_kernel(&kernel, library, "fxcc_probe") &&
        !driver->kernel_function(&function, kernel) &&
        !driver->function_set(function, FUNCTION_SHARED_BYTES, target->shared_bytes) &&
        !driver->function_set(function, FUNCTION_LARGE_CLUSTERS, 1) &&
        !driver->largest_cluster(&largest, function, &config))
        while (largest > 0 && target->max_cluster > largest)
            target->max_cluster /= 2;
    driver->library_unload(library);
}

// Where the driver does not know a clock, the architecture's figures stand.
static void read_speeds(Context *cx, const Cuda *cuda, Target *target) {
    // The bus moves data on both edges of its clock.
    double bits = 2e3 * gpu_attribute(cx, cuda, GPU_MEMORY_KILOHERTZ) *
                  gpu_attribute(cx, cuda, GPU_MEMORY_BUS_BITS);
    int gigabytes = (int)(bits / 8e9), megahertz = gpu_attribute(cx, cuda, GPU_KILOHERTZ) / 1000;
    if (gigabytes > 0 && megahertz > 0)
        set_speeds(target, gigabytes, megahertz);
}

static void open_cuda(Context *cx, fxcc_device *device, const fxcc_device_options *options) {
    Cuda *cuda = device->state = heap_alloc(cx, 1, sizeof *cuda);
    const Driver *driver = &cuda->driver;
    pthread_mutex_init(&cuda->timing_lock, NULL);
    pthread_mutex_init(&cuda->library_lock, NULL);
    driver_open(cx, &cuda->driver);
    choose_context(cx, cuda, options);
    driver_check(cx, driver, driver->device_name(device->name, sizeof device->name - 1, cuda->gpu),
                 "read the GPU's name");
    int arch = 10 * gpu_attribute(cx, cuda, GPU_MAJOR) + gpu_attribute(cx, cuda, GPU_MINOR);
    device->target = target_for(cx, arch, gpu_attribute(cx, cuda, GPU_MULTIPROCESSORS));
    device->target.threads_per_multiprocessor =
        gpu_attribute(cx, cuda, GPU_THREADS_PER_MULTIPROCESSOR);
    device->target.shared_bytes = gpu_attribute(cx, cuda, GPU_SHARED_BYTES);
    device->target.cache_bytes = gpu_attribute(cx, cuda, GPU_L2_BYTES);
    read_speeds(cx, cuda, &device->target);
    cuda->driver_version = driver_version();
    device->setup_stream = open_stream(cx, device);
    IN_CONTEXT(cx, cuda);
    if (device->target.max_cluster > 1)
        limit_clusters(driver, device);
}

static void close_cuda(fxcc_device *device) {
    Cuda *cuda = device->state;
    if (!cuda)
        return;
    stopwatch_destroy(device);
    close_libraries(device);
    if (device->setup_stream)
        close_stream(device, device->setup_stream);
    if (cuda->retains_context)
        cuda->driver.primary_release(cuda->gpu);
    pthread_mutex_destroy(&cuda->timing_lock);
    pthread_mutex_destroy(&cuda->library_lock);
    free(cuda);
}

static void *allocate_memory(Context *cx, fxcc_device *device, size_t bytes) {
    IN_CONTEXT(cx, device->state);
    CUdeviceptr memory = 0;
    CUresult result = entry.driver->memory_allocate(&memory, MAX(bytes, 1));
    size_t free_bytes, total_bytes;
    if (result == DRIVER_OUT_OF_MEMORY && !entry.driver->memory_info(&free_bytes, &total_bytes))
        fail(cx, FAIL_MEMORY,
             "out of GPU memory: %zu bytes were needed, and %zu of %zu are free; use smaller sizes "
             "or free some",
             bytes, free_bytes, total_bytes);
    driver_check(cx, entry.driver, result, "allocate GPU memory");
    return (void *)(uintptr_t)memory; // NOLINT(performance-no-int-to-ptr)
}

// The driver first waits for the kernels in flight.
static void release_memory(fxcc_device *device, void *memory) {
    Entry entry = cuda_enter(NULL, device->state);
    if (entry.driver)
        entry.driver->memory_free((uintptr_t)memory);
    cuda_leave(&entry);
}

static void send_memory(Context *cx, fxcc_device *device, void *to, const void *from, size_t bytes,
                        void *stream) {
    IN_CONTEXT(cx, device->state);
    driver_check(cx, entry.driver, entry.driver->memory_write((uintptr_t)to, from, bytes, stream),
                 "copy to the GPU");
}

static void write_memory(Context *cx, fxcc_device *device, void *to, const void *from, size_t bytes,
                         void *stream) {
    IN_CONTEXT(cx, device->state);
    CUresult result = entry.driver->memory_write((uintptr_t)to, from, bytes, stream);
    driver_check(cx, entry.driver, result ? result : entry.driver->stream_wait(stream),
                 "copy to the GPU");
}

static void read_memory(Context *cx, fxcc_device *device, void *to, const void *from, size_t bytes,
                        void *stream) {
    IN_CONTEXT(cx, device->state);
    CUresult result = entry.driver->memory_read(to, (uintptr_t)from, bytes, stream);
    driver_check(cx, entry.driver, result ? result : entry.driver->stream_wait(stream),
                 "copy from the GPU");
}

static void *load(Context *cx, fxcc_device *device, const Executable *executable) {
    return load_steps(cx, device, executable->steps.items, executable->steps.count, NULL);
}

static void run_steps(Context *cx, fxcc_device *device, const Run *run) {
    enqueue_steps(cx, device, run, run->first_step, run->end_step);
}

// The default stream gives an error while another is captured, and then runs nothing either.
static bool is_capturing(fxcc_device *device, void *stream) {
    const Cuda *cuda = device->state;
    CUstreamCaptureStatus status = 0;
    if (cuda->driver.context_push(cuda->context))
        return true;
    CUresult result = cuda->driver.capture_status(stream, &status);
    cuda->driver.context_pop(&(CUcontext){NULL});
    return result || status;
}

CUgraphExec capture_graph(Context *cx, const Driver *driver, CUstream stream,
                          void (*body)(Context *, void *), void *data) {
    static const char doing[] = "capture a CUDA graph";
    CUgraph graph = NULL;
    CUgraphExec replay = NULL;
    driver_check(cx, driver, driver->capture_begin(stream, CAPTURE_RELAXED), doing);
    bool is_enqueued = context_try(cx, body, data);
    CUresult result = driver->capture_end(stream, &graph);
    if (is_enqueued && !result)
        result = driver->replay_create(&replay, graph, 0);
    if (graph)
        driver->graph_destroy(graph);
    if (!is_enqueued)
        escape(cx);
    driver_check(cx, driver, result, doing);
    return replay;
}

typedef struct {
    fxcc_device *device;
    const Run *run;
} Captured;

static void enqueue_captured(Context *cx, void *data) {
    const Captured *captured = data;
    run_steps(cx, captured->device, captured->run);
}

static void *capture(Context *cx, fxcc_device *device, const Run *run) {
    IN_CONTEXT(cx, device->state);
    return capture_graph(cx, entry.driver, run->stream, enqueue_captured, &(Captured){device, run});
}

static void replay(Context *cx, fxcc_device *device, void *graph, void *stream) {
    IN_CONTEXT(cx, device->state);
    driver_check(cx, entry.driver, entry.driver->replay_launch(graph, stream),
                 "replay a CUDA graph");
}

static void discard(fxcc_device *device, void *graph) {
    Entry entry = cuda_enter(NULL, device->state);
    if (entry.driver)
        entry.driver->replay_destroy(graph);
    cuda_leave(&entry);
}

const Backend cuda_backend = {
    .open = open_cuda,
    .close = close_cuda,
    .allocate = allocate_memory,
    .release = release_memory,
    .write = write_memory,
    .read = read_memory,
    .load = load,
    .unload = unload_steps,
    .bind = bind_steps,
    .prepare = prepare_steps,
    .is_capturing = is_capturing,
    .run = run_steps,
    .open_stream = open_stream,
    .close_stream = close_stream,
    .send = send_memory,
    .capture = capture,
    .replay = replay,
    .discard = discard,
};
