// The library's allocations, counted and failed in turn. The linker routes them here: those of the
// heap, and the arena's too, since any of these may be the one that needs a new block.
#include "tests/cuda/gpu_host.h"

#include <errno.h>
#include <sched.h>

static const char graph[] = "def forward(x: 'f32[n, 8]'):\n"
                            "    return sum(exp(x), [1])\n";

enum { MOST_LIVE = 256, ROWS = 4 };

static void *live[MOST_LIVE];
static int live_count, calls_until_failure;

static bool must_fail(void) {
    return calls_until_failure && !--calls_until_failure;
}

static void *counted(void *memory) {
    assert_true(live_count < MOST_LIVE);
    return live[live_count++] = memory;
}

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker names them
void *__real_calloc(size_t count, size_t size);
void *__real_malloc(size_t size);
int __real_posix_memalign(void **memory, size_t alignment, size_t size);
void __real_free(void *memory);
void *__real_arena_alloc(Context *cx, size_t count, size_t size);
void *__real_arena_grow(Context *cx, void *items, int count, int *capacity, size_t size);

void *__wrap_calloc(size_t count, size_t size) {
    return must_fail() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_malloc(size_t size) {
    return must_fail() ? NULL : counted(__real_malloc(size));
}

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size) {
    if (must_fail() || __real_posix_memalign(memory, alignment, size))
        return ENOMEM;
    counted(*memory);
    return 0;
}

void __wrap_free(void *memory) {
    for (int i = 0; memory && i < live_count; i++)
        if (live[i] == memory)
            live[i] = live[--live_count];
    __real_free(memory);
}

// The arena refuses such a size as it does a block that it cannot get.
static void may_exhaust(Context *cx) {
    if (must_fail())
        __real_arena_alloc(cx, SIZE_MAX, 1);
}

void *__wrap_arena_alloc(Context *cx, size_t count, size_t size) {
    may_exhaust(cx);
    return __real_arena_alloc(cx, count, size);
}

void *__wrap_arena_grow(Context *cx, void *items, int count, int *capacity, size_t size) {
    if (count >= *capacity)
        may_exhaust(cx);
    return __real_arena_grow(cx, items, count, capacity, size);
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

typedef struct {
    fxcc_device_kind kind;
    bool uses_bundle, makes_report;
} Life;

// From the text to a launch, and then everything is freed.
static fxcc_status live_once(Life life) {
    fxcc_program *program = NULL, *source = NULL;
    fxcc_device *device = NULL;
    fxcc_instance *instance = NULL;
    fxcc_report *report = NULL;
    fxcc_error *error = NULL;
    fxcc_bytes bundle = {0}, warnings = {0};
    _Alignas(16) float x[ROWS * 8] = {0};
    void *input = x, *output = NULL;
    fxcc_sizes sizes = {sizeof sizes, &(fxcc_dim){"n", ROWS}, 1};
    fxcc_launch launch = {sizeof launch, &input, 1, &output, 1};
    bool failed = fxcc_program_create(life.uses_bundle ? &source : &program, graph, strlen(graph),
                                      NULL, &error) ||
                  (life.uses_bundle &&
                   (fxcc_program_bundle(source, &sizes, NULL, &bundle, &warnings, &error) ||
                    fxcc_program_create(&program, bundle.data, bundle.length, NULL, &error))) ||
                  fxcc_device_open(&device, life.kind, NULL, &error) ||
                  fxcc_device_allocate(device, &output, ROWS * sizeof(float), &error) ||
                  fxcc_instance_create(&instance, program, device, NULL, &error) ||
                  fxcc_instance_run(instance, &sizes, &launch, &error) ||
                  fxcc_instance_check(instance, NULL, &error) ||
                  (life.makes_report && fxcc_instance_report(instance, NULL, &report, &error));
    // Freeing must not need memory.
    int remaining = calls_until_failure;
    calls_until_failure = 1;
    fxcc_status status = fxcc_error_status(error);
    assert_int_equal(failed, status != FXCC_OK);
    fxcc_error_free(error);
    fxcc_report_free(report);
    fxcc_bytes_free(&bundle);
    fxcc_bytes_free(&warnings);
    fxcc_device_free(device, output);
    fxcc_instance_destroy(instance);
    fxcc_device_close(device);
    fxcc_program_destroy(program);
    fxcc_program_destroy(source);
    assert_int_equal(calls_until_failure, 1);
    calls_until_failure = remaining;
    assert_int_equal(live_count, 0);
    assert_int_equal(mock.live, 0);
    return status;
}

static void fail_each_allocation(Life life) {
    assert_ok(live_once(life)); // fills the cache, whose own failures cost only time
    int failing = 0;
    do {
        calls_until_failure = ++failing;
        fxcc_status status = live_once(life);
        assert_int_equal(status, calls_until_failure ? FXCC_OK : FXCC_ERROR_MEMORY);
    } while (!calls_until_failure);
    calls_until_failure = 0;
    print_message("# failed each of %d allocations\n", failing - 1);
    assert_true(failing > 100);
}

static void on_the_evaluator(Context *cx) {
    fail_each_allocation((Life){FXCC_DEVICE_CPU, .makes_report = true});
}

static void on_the_gpu(Context *cx) {
    fail_each_allocation((Life){FXCC_DEVICE_CUDA});
}

static void through_a_bundle(Context *cx) {
    fail_each_allocation((Life){FXCC_DEVICE_CUDA, .uses_bundle = true});
}

static void a_thousand_lives_leave_nothing(Context *cx) {
    for (int i = 0; i < 1000; i++)
        assert_ok(live_once((Life){FXCC_DEVICE_CUDA}));
    assert_true(mock.allocations >= 2000 && mock.libraries_loaded == 1000);
}

int main(void) {
    // The counts are not atomic, and with one core the library starts no threads.
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one))
        return 1;
    const struct CMUnitTest tests[] = {
        GPU_TEST(on_the_evaluator),
        GPU_TEST(on_the_gpu),
        GPU_TEST(through_a_bundle),
        GPU_TEST(a_thousand_lives_leave_nothing),
    };
    return cmocka_run_group_tests(tests, make_cache_folder, remove_cache_folder);
}
