// The CUDA backend: a context that is borrowed and never created, and memory in it.
#include "runtime/cuda/cuda.h"

#include "runtime/library/gpu.h"

#include <stdlib.h>

void cuda_call(Context *cx, const Cuda *cuda, void (*body)(Context *, void *), void *data) {
    const Driver *driver = &cuda->driver;
    driver_check(cx, driver, driver->context_push(cuda->context), "use the GPU's context");
    CUstreamCaptureMode mode = CAPTURE_RELAXED;
    bool is_relaxed = !driver->capture_mode_exchange(&mode);
    bool succeeded = context_try(cx, body, data);
    if (is_relaxed)
        driver->capture_mode_exchange(&mode);
    driver->context_pop(&(CUcontext){NULL});
    if (!succeeded)
        escape(cx);
}

typedef struct {
    const Cuda *cuda;
    void (*body)(Context *, void *);
    void *data;
} ContextCall;

static void run_in_context(Context *cx, void *data) {
    ContextCall *call = data;
    cuda_call(cx, call->cuda, call->body, call->data);
}

bool cuda_try(Context *cx, const Cuda *cuda, void (*body)(Context *, void *), void *data) {
    return context_try(cx, run_in_context, &(ContextCall){cuda, body, data});
}

void cuda_call_quietly(const Cuda *cuda, void (*body)(Context *, void *), void *data) {
    (void)api_call(run_in_context, &(ContextCall){cuda, body, data}, NULL);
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

static void create_setup_stream(Context *cx, void *data) {
    fxcc_device *device = data;
    const Driver *driver = &((Cuda *)device->state)->driver;
    CUstream stream;
    driver_check(cx, driver, driver->stream_create(&stream, STREAM_NON_BLOCKING),
                 "create a stream");
    device->setup_stream = stream;
}

static void destroy_setup_stream(Context *cx, void *data) {
    fxcc_device *device = data;
    ((Cuda *)device->state)->driver.stream_destroy(device->setup_stream);
}

// A part of a GPU, such as a MIG slice, may run smaller clusters than its architecture does. The
// driver tells only for a given kernel, so it is given an empty one whose blocks each fill a
// multiprocessor. That is PTX, since a bundle's host has no NVRTC. Where the driver may not compile
// PTX, the architecture's figure stands.
static void limit_clusters(Context *cx, void *data) {
    static const char probe[] = ".version 7.8\n.target sm_90\n.address_size 64\n"
                                ".visible .entry fxcc_probe()\n{\nret;\n}\n";
    fxcc_device *device = data;
    const Driver *driver = &((Cuda *)device->state)->driver;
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
    cuda->l2_bytes = gpu_attribute(cx, cuda, GPU_L2_BYTES);
    cuda->driver_version = driver_version();
    cuda_call(cx, cuda, create_setup_stream, device);
    if (device->target.max_cluster > 1)
        cuda_call(cx, cuda, limit_clusters, device);
}

static void close_cuda(fxcc_device *device) {
    Cuda *cuda = device->state;
    if (!cuda)
        return;
    stopwatch_destroy(device);
    close_libraries(device);
    if (device->setup_stream)
        cuda_call_quietly(cuda, destroy_setup_stream, device);
    if (cuda->retains_context)
        cuda->driver.primary_release(cuda->gpu);
    pthread_mutex_destroy(&cuda->timing_lock);
    pthread_mutex_destroy(&cuda->library_lock);
    free(cuda);
}

typedef struct {
    const Cuda *cuda;
    CUdeviceptr memory;
    size_t bytes;
    const void *host_source;
    void *host_destination;
    CUstream stream;
} Transfer;

static void allocate_in_context(Context *cx, void *data) {
    Transfer *transfer = data;
    const Driver *driver = &transfer->cuda->driver;
    CUresult result = driver->memory_allocate(&transfer->memory, MAX(transfer->bytes, 1));
    size_t free_bytes, total_bytes;
    if (result == DRIVER_OUT_OF_MEMORY && !driver->memory_info(&free_bytes, &total_bytes))
        fail(cx, FAIL_MEMORY,
             "out of GPU memory: %zu bytes were needed, and %zu of %zu are free; use smaller sizes "
             "or free some",
             transfer->bytes, free_bytes, total_bytes);
    driver_check(cx, driver, result, "allocate GPU memory");
}

static void *allocate_memory(Context *cx, fxcc_device *device, size_t bytes) {
    Transfer transfer = {device->state, .bytes = bytes};
    cuda_call(cx, transfer.cuda, allocate_in_context, &transfer);
    return (void *)(uintptr_t)transfer.memory; // NOLINT(performance-no-int-to-ptr)
}

static void release_in_context(Context *cx, void *data) {
    Transfer *transfer = data;
    transfer->cuda->driver.memory_free(transfer->memory);
}

// The driver first waits for the kernels in flight.
static void release_memory(fxcc_device *device, void *memory) {
    cuda_call_quietly(device->state, release_in_context,
                      &(Transfer){device->state, (uintptr_t)memory});
}

static void copy_in_context(Context *cx, void *data) {
    Transfer *copy = data;
    const Driver *driver = &copy->cuda->driver;
    CUresult result =
        copy->host_source
            ? driver->memory_write(copy->memory, copy->host_source, copy->bytes, copy->stream)
            : driver->memory_read(copy->host_destination, copy->memory, copy->bytes, copy->stream);
    driver_check(cx, driver, result ? result : driver->stream_wait(copy->stream),
                 copy->host_source ? "copy to the GPU" : "copy from the GPU");
}

static void write_memory(Context *cx, fxcc_device *device, void *to, const void *from, size_t bytes,
                         void *stream) {
    cuda_call(cx, device->state, copy_in_context,
              &(Transfer){device->state, (uintptr_t)to, bytes, from, NULL, stream});
}

static void read_memory(Context *cx, fxcc_device *device, void *to, const void *from, size_t bytes,
                        void *stream) {
    cuda_call(cx, device->state, copy_in_context,
              &(Transfer){device->state, (uintptr_t)from, bytes, NULL, to, stream});
}

static void *load(Context *cx, fxcc_device *device, const Executable *executable) {
    return load_steps(cx, device, executable->steps.items, executable->steps.count, NULL);
}

static void run_steps(Context *cx, fxcc_device *device, const Run *run) {
    enqueue_steps(cx, device, run, run->first_step, run->executable->steps.count);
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
};
