// A CUDA driver for two H100s that runs no kernels. It records launches, keeps a simulated clock,
// and enforces the rules of contexts, capture, shared memory and clusters.
#include "tests/cuda/mock.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTNEXTLINE(bugprone-macro-parentheses): a parameter list takes no more of them
#define CALL(member, symbol, parameters) CUresult symbol parameters;
#include "runtime/cuda/driver.def"

enum { INVALID_VALUE = 1, INVALID_DEVICE = 101, NOT_FOUND = 500, UNKNOWN = 999 };
enum { JIT_DISABLED = 223, LARGEST_BACKED = 64 << 20, TOOL_BLOCK_BYTES = 16384 };

Mock mock = {.free_bytes = (size_t)80 << 30};

struct CUfunc_st {
    struct CUfunc_st *next;
    char name[64];
    int shared_bytes, cluster;
    bool large_clusters, is_ptx;
};

struct CUlib_st {
    struct CUfunc_st *functions;
    size_t length;
    char image[];
};

struct CUevent_st {
    double at;
};

#define REQUIRE(condition)                                                                         \
    if (!(condition))                                                                              \
    return (void)fprintf(stderr, "%s needs %s\n", __func__, #condition), mock.violations++,        \
           INVALID_VALUE
#define MAY_FAIL()                                                                                 \
    if (mock.calls++, mock.calls_until_failure && !--mock.calls_until_failure)                     \
    return UNKNOWN
#define REQUIRE_CONTEXT() REQUIRE(mock.context_depth > 0)
#define REQUIRE_SAFE_IN_CAPTURE()                                                                  \
    REQUIRE(!mock.host_is_capturing || mock.capture_mode == CAPTURE_RELAXED)
#define REQUIRE_OUTSIDE_CAPTURE(stream)                                                            \
    REQUIRE((stream) ? !(stream)->capture : !mock.host_is_capturing)

static void *create(size_t bytes) {
    mock.live++;
    return calloc(1, bytes);
}

static CUresult destroy(void *object) {
    REQUIRE(object);
    mock.live--;
    free(object);
    return 0;
}

static void *host_address(CUdeviceptr address) {
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

CUresult cuInit(unsigned flags) {
    return mock.init_result;
}

CUresult cuDriverGetVersion(int *version) {
    *version = mock.version ? mock.version : 13000;
    return 0;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    *name = "CUDA_ERROR_MOCKED";
    return 0;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    *text = "a mocked failure";
    return 0;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return ordinal >= 0 && ordinal < MOCK_GPUS ? 0 : INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int capacity, CUdevice device) {
    MAY_FAIL();
    (void)snprintf(name, (size_t)capacity, "Mock GPU %d", device);
    return 0;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
    int arch = mock.arch ? mock.arch : 90;
    const int values[] = {[GPU_MULTIPROCESSORS] = 114,
                          [GPU_KILOHERTZ] = 1980000,
                          [GPU_MEMORY_KILOHERTZ] = mock.memory_kilohertz,
                          [GPU_MEMORY_BUS_BITS] = 5120,
                          [GPU_L2_BYTES] = 50 << 20,
                          [GPU_THREADS_PER_MULTIPROCESSOR] = 2048,
                          [GPU_MAJOR] = arch / 10,
                          [GPU_MINOR] = arch % 10,
                          [GPU_SHARED_BYTES] = 227 << 10};
    MAY_FAIL();
    REQUIRE(which < COUNT_OF(values));
    *value = values[which];
    return 0;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    MAY_FAIL();
    mock.live++;
    mock.primary[device].gpu = device;
    *context = &mock.primary[device];
    return 0;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    mock.live--;
    return 0;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    mock.calls++;
    *context = mock.context_depth ? mock.contexts[mock.context_depth - 1] : NULL;
    return 0;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    REQUIRE_CONTEXT();
    *device = mock.contexts[mock.context_depth - 1]->gpu;
    return 0;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    mock.calls++;
    REQUIRE(context && mock.context_depth < MOCK_CONTEXT_DEPTH);
    mock.contexts[mock.context_depth++] = context;
    return 0;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    REQUIRE_CONTEXT();
    *context = mock.contexts[--mock.context_depth];
    return 0;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
    MAY_FAIL();
    REQUIRE_CONTEXT();
    *free_bytes = mock.free_bytes;
    *total_bytes = (size_t)80 << 30;
    return 0;
}

CUresult cuMemAlloc_v2(CUdeviceptr *memory, size_t bytes) {
    MAY_FAIL();
    REQUIRE_CONTEXT();
    REQUIRE_SAFE_IN_CAPTURE();
    REQUIRE(bytes > 0);
    if (bytes > mock.free_bytes)
        return DRIVER_OUT_OF_MEMORY;
    mock.allocations++;
    *memory = (uintptr_t)create(MIN(bytes, LARGEST_BACKED));
    return 0;
}

CUresult cuMemFree_v2(CUdeviceptr memory) {
    REQUIRE_CONTEXT();
    REQUIRE_SAFE_IN_CAPTURE();
    return destroy(host_address(memory));
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned word, size_t words, CUstream stream) {
    MAY_FAIL();
    REQUIRE_CONTEXT();
    return 0;
}

static CUresult copy(void *to, const void *from, size_t bytes, CUstream stream) {
    MAY_FAIL();
    REQUIRE_CONTEXT();
    REQUIRE_OUTSIDE_CAPTURE(stream);
    memcpy(to, from, bytes);
    return 0;
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return copy(host_address(to), from, bytes, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return copy(to, host_address(from), bytes, stream);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    MAY_FAIL();
    REQUIRE_CONTEXT();
    *stream = create(sizeof **stream);
    (*stream)->is_non_blocking = flags == STREAM_NON_BLOCKING;
    return 0;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    REQUIRE(stream && !stream->capture);
    return destroy(stream);
}

CUresult cuStreamSynchronize(CUstream stream) {
    MAY_FAIL();
    REQUIRE_CONTEXT();
    REQUIRE_SAFE_IN_CAPTURE();
    REQUIRE_OUTSIDE_CAPTURE(stream);
    return 0;
}

// PTX has one kernel, and no call fails on it by chance.
static CUresult load_ptx(CUlibrary *library, const char *text) {
    if (mock.refuses_ptx)
        return JIT_DISABLED;
    const char *entry = strstr(text, ".entry ");
    REQUIRE(entry);
    entry += strlen(".entry ");
    *library = create(sizeof **library);
    CUfunction function = (*library)->functions = calloc(1, sizeof *function);
    function->is_ptx = true;
    (void)snprintf(function->name, sizeof function->name, "%.*s", (int)strcspn(entry, "("), entry);
    return 0;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count) {
    if (!strncmp(image, ".version", strlen(".version")))
        return load_ptx(library, image);
    MAY_FAIL();
    const Elf64_Ehdr *header = image;
    REQUIRE(!memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_machine == EM_CUDA);
    size_t length = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    *library = create(sizeof **library + length);
    (*library)->length = length;
    memcpy((*library)->image, image, length);
    mock.libraries_loaded++;
    return 0;
}

CUresult cuLibraryUnload(CUlibrary library) {
    REQUIRE_SAFE_IN_CAPTURE();
    for (CUfunction function = library->functions, next; function; function = next) {
        next = function->next;
        free(function);
    }
    return destroy(library);
}

// A kernel named cluster_N stands for one whose code asks for clusters of N.
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    if (!library->length) {
        *kernel = (CUkernel)library->functions;
        return strcmp(library->functions->name, name) ? NOT_FOUND : 0;
    }
    MAY_FAIL();
    char section[80];
    int length = snprintf(section, sizeof section, ".text.%s", name);
    if (!memmem(library->image, library->length, section, (size_t)length + 1))
        return NOT_FOUND;
    CUfunction function = library->functions;
    while (function && strcmp(function->name, name) != 0)
        function = function->next;
    if (!function) {
        function = calloc(1, sizeof *function);
        *function = (struct CUfunc_st){library->functions, .shared_bytes = 48 << 10};
        (void)snprintf(function->name, sizeof function->name, "%s", name);
        if (!strncmp(name, "cluster_", strlen("cluster_")))
            function->cluster = (int)strtol(name + strlen("cluster_"), NULL, 10);
        library->functions = function;
    }
    *kernel = (CUkernel)function;
    return 0;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    if (!((CUfunction)kernel)->is_ptx)
        MAY_FAIL();
    REQUIRE_CONTEXT();
    *function = (CUfunction)kernel;
    return 0;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) {
    if (!function->is_ptx)
        MAY_FAIL();
    REQUIRE(which == FUNCTION_SHARED_BYTES || which == FUNCTION_LARGE_CLUSTERS);
    if (which == FUNCTION_SHARED_BYTES)
        function->shared_bytes = value;
    else
        function->large_clusters = value;
    return 0;
}

static int largest_cluster(CUfunction function) {
    int largest = mock.largest_cluster ? mock.largest_cluster : 16;
    return function->large_clusters ? largest : MIN(largest, 8);
}

CUresult cuOccupancyMaxPotentialClusterSize(int *blocks, CUfunction function,
                                            const CUlaunchConfig *config) {
    REQUIRE_CONTEXT();
    REQUIRE_OUTSIDE_CAPTURE(config->stream);
    REQUIRE(config->shared_bytes <= (unsigned)function->shared_bytes);
    *blocks = largest_cluster(function);
    return 0;
}

static double duration_of(const LaunchConfig *config, CUfunction function) {
    double streamed = (double)config->grid[0] * TOOL_BLOCK_BYTES / MOCK_BYTES_PER_MICROSECOND;
    return !strcmp(function->name, "fxcc_flush")  ? streamed
           : !strcmp(function->name, "fxcc_copy") ? 2 * streamed
           : mock.kernel_time                     ? mock.kernel_time(config, function->name)
                                                  : mock.kernel_microseconds;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra) {
    MAY_FAIL();
    REQUIRE_CONTEXT();
    REQUIRE(config->grid[0] > 0 && config->grid[1] == 1 && config->grid[2] == 1);
    REQUIRE(config->block[0] > 0 && config->block[1] == 1 && config->block[2] == 1);
    REQUIRE(config->shared_bytes <= (unsigned)function->shared_bytes);
    REQUIRE(function->cluster <= largest_cluster(function));
    CUgraph capture = config->stream ? config->stream->capture : NULL;
    *(capture ? &capture->microseconds : &mock.clock) += duration_of(config, function);
    if (mock.launch_count++ >= MOCK_LAUNCHES)
        return 0;
    MockLaunch *launch = &mock.launches[mock.launch_count - 1];
    *launch = (MockLaunch){.config = *config, .context = mock.contexts[mock.context_depth - 1]};
    memcpy(launch->name, function->name, sizeof launch->name);
    for (unsigned i = 0; i < config->attribute_count; i++)
        launch->overlaps |=
            config->attributes[i].id == LAUNCH_MAY_OVERLAP && config->attributes[i].value.flag;
    for (int i = 0; mock.parameter_sizes && mock.parameter_sizes[i]; i++)
        memcpy(&launch->arguments[i], arguments[i], (size_t)(mock.parameter_sizes[i] - '0'));
    return 0;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode previous = mock.capture_mode;
    mock.capture_mode = *mode;
    *mode = previous;
    return 0;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    *status = stream && stream->capture;
    return 0;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
    MAY_FAIL();
    REQUIRE(stream && !stream->capture);
    stream->capture = create(sizeof *stream->capture);
    return 0;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    REQUIRE(stream && stream->capture);
    *graph = stream->capture;
    stream->capture = NULL;
    return 0;
}

CUresult cuGraphDestroy(CUgraph graph) {
    return destroy(graph);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *replay, CUgraph graph, unsigned long long flags) {
    MAY_FAIL();
    *replay = memcpy(create(sizeof *graph), graph, sizeof *graph);
    return 0;
}

CUresult cuGraphLaunch(CUgraphExec replay, CUstream stream) {
    enum { OVERHEAD_MICROSECONDS = 5 };
    MAY_FAIL();
    REQUIRE_OUTSIDE_CAPTURE(stream);
    mock.clock += OVERHEAD_MICROSECONDS + ((CUgraph)replay)->microseconds;
    return 0;
}

CUresult cuGraphExecDestroy(CUgraphExec replay) {
    return destroy(replay);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    MAY_FAIL();
    REQUIRE_CONTEXT();
    *event = create(sizeof **event);
    return 0;
}

CUresult cuEventDestroy_v2(CUevent event) {
    return destroy(event);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    MAY_FAIL();
    REQUIRE_OUTSIDE_CAPTURE(stream);
    event->at = mock.clock;
    return 0;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    MAY_FAIL();
    *milliseconds = (float)((end->at - start->at) / 1000);
    return 0;
}
