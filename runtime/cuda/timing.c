// The GPU time of a launch with a cold L2 cache and no launch overhead: a CUDA graph of pairs, a
// flush of the cache and then the launch, less a graph of the flushes alone.
#include "runtime/cuda/cuda.h"
#include "runtime/instance.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_REPEATS = 20, // pairs in a graph
    MOST_REPLAYS = 8,  // of a graph; the first only warms up
    FEWEST_REPLAYS = 4,
    USUAL_MILLISECONDS = 45,
    FLUSH_BYTES_PER_MICROSECOND = 2500000, // a guess that serves only the budget
    LEAST_BALLAST = 128 << 20,
    THREADS = 256,
    BLOCK_BYTES = THREADS * 4 * PACKET_BYTES,
};

enum { FLUSH, COPY, TOOL_COUNT };

// The flush only reads, so it leaves no dirty lines for the timed kernel to write back.
#define FLUSH_KERNEL                                                                               \
    "extern \"C\" __global__ void fxcc_flush(const uint4 *from, uint4 *to) {\n"                    \
    "    size_t first = blockIdx.x * 1024ull + threadIdx.x;\n"                                     \
    "    unsigned bits = 0;\n"                                                                     \
    "#pragma unroll\n"                                                                             \
    "    for (int i = 0; i < 4; i++) {\n"                                                          \
    "        uint4 v = from[first + 256 * i];\n"                                                   \
    "        bits |= v.x | v.y | v.z | v.w;\n"                                                     \
    "    }\n"                                                                                      \
    "    if (!bits)\n"                                                                             \
    "        to->x = 1;\n"                                                                         \
    "}\n"
#define COPY_KERNEL                                                                                \
    "extern \"C\" __global__ void fxcc_copy(const uint4 *from, uint4 *to) {\n"                     \
    "    size_t first = blockIdx.x * 1024ull + threadIdx.x;\n"                                     \
    "    uint4 v[4];\n"                                                                            \
    "#pragma unroll\n"                                                                             \
    "    for (int i = 0; i < 4; i++)\n"                                                            \
    "        v[i] = from[first + 256 * i];\n"                                                      \
    "#pragma unroll\n"                                                                             \
    "    for (int i = 0; i < 4; i++)\n"                                                            \
    "        to[first + 256 * i] = v[i];\n"                                                        \
    "}\n"

static const Step tools[TOOL_COUNT] = {
    [FLUSH] = {STEP_KERNEL, "fxcc_flush", .code = FLUSH_KERNEL, .anonymous = FLUSH_KERNEL},
    [COPY] = {STEP_KERNEL, "fxcc_copy", .code = COPY_KERNEL, .anonymous = COPY_KERNEL},
};

// A device keeps it from its first measurement on.
typedef struct Stopwatch {
    fxcc_device *device;
    const Driver *driver;
    CUstream stream;
    CUevent start, end;
    void *module, *bound;
    void *ballast;
    size_t ballast_bytes;
    void *copy_memory; // held only while the copy is timed
    size_t copy_bytes;
    double copy_bytes_per_second;
} Stopwatch;

// What is timed: the steps of `run` from `first` up to `end`, or without a run, the plain copy.
typedef struct {
    const Run *run;
    int first, end;
    int budget; // in milliseconds; zero for the usual
} Subject;

static void check(Context *cx, const Stopwatch *watch, CUresult result) {
    driver_check(cx, watch->driver, result, "time the kernels");
}

static void launch_tool(Context *cx, const Stopwatch *watch, int tool, void *from, void *to,
                        size_t bytes) {
    LaunchConfig config = {.grid = {(unsigned)(bytes / BLOCK_BYTES), 1, 1},
                           .block = {THREADS, 1, 1},
                           .stream = watch->stream};
    check(cx, watch,
          watch->driver->launch(&config, bound_function(watch->bound, tool),
                                (void *[]){(void *)&from, (void *)&to}, NULL));
}

static void enqueue_subject(Context *cx, const Stopwatch *watch, const Subject *subject) {
    if (subject->run)
        enqueue_steps(cx, watch->device, subject->run, subject->first, subject->end);
    else
        launch_tool(cx, watch, COPY, watch->copy_memory,
                    (char *)watch->copy_memory + watch->copy_bytes, watch->copy_bytes);
}

static void start(Context *cx, const Stopwatch *watch) {
    check(cx, watch, watch->driver->event_record(watch->start, watch->stream));
}

// Microseconds since `start`.
static double stop(Context *cx, const Stopwatch *watch) {
    float milliseconds = 0;
    check(cx, watch, watch->driver->event_record(watch->end, watch->stream));
    check(cx, watch, watch->driver->stream_wait(watch->stream));
    check(cx, watch, watch->driver->event_elapsed(&milliseconds, watch->start, watch->end));
    return 1000.0 * milliseconds;
}

typedef struct {
    const Stopwatch *watch;
    const Subject *subject; // NULL for the flushes alone
    int repeats, replays;
    CUgraphExec replay;
    double microseconds[MOST_REPLAYS];
} Series;

static void enqueue_pairs(Context *cx, void *data) {
    const Series *series = data;
    const Stopwatch *watch = series->watch;
    for (int i = 0; i < series->repeats; i++) {
        launch_tool(cx, watch, FLUSH, watch->ballast, watch->ballast, watch->ballast_bytes);
        if (series->subject)
            enqueue_subject(cx, watch, series->subject);
    }
}

static void record_and_replay(Context *cx, void *data) {
    Series *series = data;
    const Stopwatch *watch = series->watch;
    const Driver *driver = watch->driver;
    series->replay = capture_graph(cx, driver, watch->stream, enqueue_pairs, series);
    for (int i = 0; i < series->replays; i++) {
        start(cx, watch);
        check(cx, watch, driver->replay_launch(series->replay, watch->stream));
        series->microseconds[i] = stop(cx, watch) / series->repeats;
    }
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_microseconds(Context *cx, Series series) {
    bool timed = context_try(cx, record_and_replay, &series);
    if (series.replay)
        series.watch->driver->replay_destroy(series.replay);
    if (!timed)
        escape(cx);
    qsort(series.microseconds + 1, (size_t)series.replays - 1, sizeof(double), ascending);
    return series.microseconds[series.replays / 2];
}

static double time_subject(Context *cx, const Stopwatch *watch, Subject subject) {
    const double least = 0.1; // noise may make the difference negative
    enqueue_subject(cx, watch, &subject);
    start(cx, watch);
    enqueue_subject(cx, watch, &subject);
    double estimate =
        stop(cx, watch) + 2.0 * (double)watch->ballast_bytes / FLUSH_BYTES_PER_MICROSECOND;
    int budget = subject.budget > 0 ? subject.budget : USUAL_MILLISECONDS;
    int affordable = (int)fmin(1e3 * budget / estimate, MOST_REPEATS * MOST_REPLAYS);
    int repeats = MAX(2, MIN(affordable / MOST_REPLAYS, MOST_REPEATS));
    int replays = affordable >= repeats * MOST_REPLAYS ? MOST_REPLAYS : FEWEST_REPLAYS;
    double pair = median_microseconds(cx, (Series){watch, &subject, repeats, replays});
    double flush = median_microseconds(cx, (Series){watch, NULL, repeats, replays});
    return MAX(pair - flush, least);
}

static void allocate_filled(Context *cx, const Stopwatch *watch, void **memory, size_t bytes) {
    enum { ONE = 0x3f800000 };
    *memory = cuda_backend.allocate(cx, watch->device, bytes);
    check(cx, watch,
          watch->driver->memory_set((uintptr_t)*memory, ONE, bytes / sizeof(uint32_t),
                                    watch->stream));
}

static void set_up(Context *cx, fxcc_device *device) {
    ON_FAILURE(cx, stopwatch_destroy, device);
    Cuda *cuda = device->state;
    Stopwatch *watch = cuda->stopwatch = heap_alloc(cx, 1, sizeof *watch);
    const Driver *driver = watch->driver = &cuda->driver;
    watch->device = device;
    check(cx, watch, driver->stream_create(&watch->stream, STREAM_NON_BLOCKING));
    check(cx, watch, driver->event_create(&watch->start, 0));
    check(cx, watch, driver->event_create(&watch->end, 0));
    watch->module = load_steps(cx, device, tools, TOOL_COUNT, NULL);
    watch->bound = bind_steps(cx, device, watch->module);
    watch->ballast_bytes =
        MAX(LEAST_BALLAST, 2 * (size_t)device->target.cache_bytes / BLOCK_BYTES * BLOCK_BYTES);
    allocate_filled(cx, watch, &watch->ballast, watch->ballast_bytes);

    size_t free_bytes, total_bytes;
    check(cx, watch, driver->memory_info(&free_bytes, &total_bytes));
    watch->copy_bytes =
        MIN(2 * watch->ballast_bytes, (free_bytes / 4 / BLOCK_BYTES + 1) * BLOCK_BYTES);
    allocate_filled(cx, watch, &watch->copy_memory, 2 * watch->copy_bytes);
    watch->copy_bytes_per_second =
        2e6 * (double)watch->copy_bytes / time_subject(cx, watch, (Subject){0});
    fxcc_device_free(device, watch->copy_memory);
    watch->copy_memory = NULL;
}

void stopwatch_destroy(void *device) {
    Cuda *cuda = ((fxcc_device *)device)->state;
    Stopwatch *watch = cuda->stopwatch;
    if (!watch)
        return;
    fxcc_device_free(device, watch->copy_memory);
    fxcc_device_free(device, watch->ballast);
    Entry entry = cuda_enter(NULL, cuda);
    if (entry.driver && watch->start)
        entry.driver->event_destroy(watch->start);
    if (entry.driver && watch->end)
        entry.driver->event_destroy(watch->end);
    if (entry.driver && watch->stream)
        entry.driver->stream_destroy(watch->stream);
    cuda_leave(&entry);
    free(watch->bound);
    unload_steps(watch->module);
    free(watch);
    cuda->stopwatch = NULL;
}

static void time_steps(Context *cx, const Stopwatch *watch, const Run *run, fxcc_timing *timing) {
    int wanted = timing->step_microseconds ? MIN(timing->step_capacity, timing->step_count) : 0;
    if (wanted <= 0)
        return;
    // In order and to the end, so that each step reads what those before it wrote.
    for (int i = 0; i < wanted; i++) {
        double *time = &timing->step_microseconds[i];
        if (run->executable->steps.items[i].kind == STEP_EXTERNAL)
            *time = 0;
        else
            *time = timing->step_count == 1
                        ? timing->microseconds
                        : time_subject(cx, watch,
                                       (Subject){run, i, i + 1, timing->budget_milliseconds});
    }
    enqueue_steps(cx, watch->device, run, wanted, timing->step_count);
    check(cx, watch, watch->driver->stream_wait(watch->stream));
}

static void measure(Context *cx, fxcc_device *device, Run run, bool has_state,
                    fxcc_timing *timing) {
    Cuda *cuda = device->state;
    LOCK(cx, &cuda->timing_lock);
    IN_CONTEXT(cx, cuda);
    if (!cuda->stopwatch)
        set_up(cx, device);
    const Stopwatch *watch = cuda->stopwatch;
    // The caller's stream may be the default one, which cannot be captured.
    check(cx, watch, watch->driver->stream_wait(run.stream));
    run.stream = watch->stream;
    timing->copy_bytes_per_second = watch->copy_bytes_per_second;
    timing->step_count = run.executable->steps.count;
    int setup = run.executable->setup_steps;
    enqueue_steps(cx, device, &run, 0, setup);
    // The timed launches read what no external step wrote, and may run a state such as a KV cache
    // past its end. So only a first launch's bad indices count.
    Control *before = run.externals || has_state ? NEW(cx, Control) : NULL;
    if (before) {
        enqueue_steps(cx, device, &run, setup, timing->step_count);
        cuda_backend.read(cx, device, before, run.control, offsetof(Control, tickets), run.stream);
    }
    run.externals = NULL;
    timing->microseconds = time_subject(
        cx, watch, (Subject){&run, setup, timing->step_count, timing->budget_milliseconds});
    time_steps(cx, watch, &run, timing);
    if (before)
        cuda_backend.write(cx, device, run.control, before, offsetof(Control, tickets), run.stream);
}

void instance_time(Context *cx, fxcc_instance *instance, const fxcc_launch *launch,
                   fxcc_timing *timing) {
    fxcc_timing own;
    require_argument(cx, timing, "the place for the timing");
    read_options(cx, &own, sizeof own, timing);
    Run run = instance_run(cx, instance, launch);
    if (run.lender)
        fail(cx, FAIL_ARGUMENT,
             "a launch with a lender cannot be timed; use an instance without least_loan");
    if (instance->device->backend != &cuda_backend)
        fail(cx, FAIL_ARGUMENT, "only a GPU can be timed, but this is %s; use the device 'cuda'",
             instance->device->name);
    measure(cx, instance->device, run, fxcc_program_has_state(instance->program), &own);
    write_result(cx, timing, &own, sizeof own);
}

typedef struct {
    fxcc_instance *instance;
    const fxcc_launch *launch;
    fxcc_timing *timing;
} Measurement;

static void time_instance(Context *cx, void *data) {
    const Measurement *job = data;
    instance_time(cx, job->instance, job->launch, job->timing);
}

fxcc_status fxcc_instance_time(fxcc_instance *instance, const fxcc_launch *launch,
                               fxcc_timing *timing, fxcc_error **error) {
    return api_call(time_instance, &(Measurement){instance, launch, timing}, error);
}
