// The CUDA backend against the mock driver. Its launches are written by hand, so that each test
// fixes their shape.
#include "ir/index.h"
#include "passes/passes.h"
#include "runtime/cuda/cuda.h"
#include "runtime/instance.h"
#include "tests/cuda/folder.h"
#include "tests/cuda/mock.h"

static const char graph[] = "def forward(self, x: \"f32[s0]\"):\n"
                            "    y = neg(x)\n"
                            "    return (y,)\n";

static int reset_mock(void **state) {
    mock = (Mock){.free_bytes = (size_t)80 << 30};
    return 0;
}

static int expect_clean_mock(void **state) {
    return mock.violations || mock.live || mock.context_depth || mock.capture_mode;
}

#define MOCK_TEST(test)                                                                            \
    {                                                                                              \
#test, run_in_context, reset_mock, expect_clean_mock, &(ContextTest) {                     \
            test                                                                                   \
        }                                                                                          \
    }

static Step launch_named(Context *cx, const char *name, int64_t blocks) {
    const char *code = format(cx, "extern \"C\" __global__ void %s() {}\n", name);
    return (Step){STEP_KERNEL,
                  name,
                  .threads = 128,
                  .cluster = 1,
                  .blocks = index_const(cx, blocks),
                  .code = code,
                  .anonymous = code};
}

// An instance of `graph` at s0 = 5 whose variant has the given launches.
typedef struct {
    fxcc_program *program;
    fxcc_device *device;
    fxcc_instance *instance;
    Step *launches;
    int count;
    void *input, *output;
    fxcc_launch launch;
} Rig;

static void add_variant(Context *cx, void *data) {
    Rig *rig = data;
    Variant *variant = rig->program->variants;
    Plan plan;
    begin_plan(cx, &plan, rig->program, rig->device->target,
               (Binding){(int64_t[]){5}, (int[]){PACKET_BYTES}});
    run_passes(cx, &plan, GOAL_REFERENCE, NULL);
    variant->executable = executable_of(cx, &plan);
    variant->target = plan.target;
    variant->executable.steps.items = rig->launches;
    variant->executable.steps.count = rig->count;
    variant->module = load_steps(cx, rig->device, rig->launches, rig->count, NULL);
}

static fxcc_status rig_up(Context *cx, Rig *rig, Step *launches, int count) {
    *rig = (Rig){.launches = launches, .count = count};
    rig->input = NEW_ARRAY(cx, float, 5);
    rig->output = NEW_ARRAY(cx, float, 5);
    rig->launch = (fxcc_launch){sizeof(fxcc_launch), &rig->input, 1, &rig->output, 1};
    assert_int_equal(fxcc_program_create(&rig->program, graph, strlen(graph), NULL, NULL), FXCC_OK);
    fxcc_status status = fxcc_device_open(&rig->device, FXCC_DEVICE_CUDA, NULL, NULL);
    if (status)
        return status;
    Variant *variant = heap_alloc(cx, 1, sizeof(Variant));
    rig->program->variants = variant;
    variant->backend = &cuda_backend;
    if (!context_try(&variant->cx, add_variant, rig))
        return (fxcc_status)variant->cx.failure;
    status = fxcc_instance_create(&rig->instance, rig->program, rig->device, NULL, NULL);
    fxcc_sizes sizes = {sizeof sizes, &(fxcc_dim){"s0", 5}, 1};
    return status ? status : fxcc_instance_prepare(rig->instance, &sizes, NULL);
}

static void rig_down(Rig *rig) {
    fxcc_instance_destroy(rig->instance);
    fxcc_device_close(rig->device);
    fxcc_program_destroy(rig->program);
}

static void expect_error(fxcc_error *error, fxcc_status status, const char *part) {
    assert_int_equal(fxcc_error_status(error), status);
    assert_contains(fxcc_error_message(error), part);
    fxcc_error_free(error);
}

static void a_driver_without_a_gpu_is_named(Context *cx) {
    fxcc_device *device;
    fxcc_error *error;
    mock.init_result = 100;
    fxcc_device_open(&device, FXCC_DEVICE_CUDA, NULL, &error);
    assert_null(device);
    expect_error(error, FXCC_ERROR_UNAVAILABLE,
                 "offers no GPU: a mocked failure (CUDA_ERROR_MOCKED)");
}

static double bytes_per_microsecond(int memory_kilohertz) {
    fxcc_device *device;
    mock.memory_kilohertz = memory_kilohertz;
    assert_int_equal(fxcc_device_open(&device, FXCC_DEVICE_CUDA, NULL, NULL), FXCC_OK);
    double bytes = device->target.rates.bytes * device->target.multiprocessors;
    fxcc_device_close(device);
    return bytes;
}

static void the_speed_of_memory_is_the_devices_own(Context *cx) {
    double h100 = target_for(cx, 90, 0).rates.bytes;
    assert_float_equal(bytes_per_microsecond(2619000), 132 * h100, 1e3);
    assert_float_equal(bytes_per_microsecond(2 * 2619000), 2 * 132 * h100, 1e3);
    assert_float_equal(bytes_per_microsecond(0), 114 * h100, 1e3);
}

static void the_context_is_the_chosen_the_current_or_the_primary_one(Context *cx) {
    fxcc_device *device;
    assert_int_equal(fxcc_device_open(&device, FXCC_DEVICE_CUDA, NULL, NULL), FXCC_OK);
    assert_ptr_equal(((Cuda *)device->state)->context, &mock.primary[0]);
    assert_memory_equal(&device->target, (&(Target){90, 114, 2048, 227 << 10, 16, 50 << 20}),
                        offsetof(Target, rates));
    fxcc_device_close(device);

    struct CUctx_st own = {.gpu = 1};
    mock.contexts[mock.context_depth++] = &own;
    assert_int_equal(fxcc_device_open(&device, FXCC_DEVICE_CUDA, NULL, NULL), FXCC_OK);
    assert_ptr_equal(((Cuda *)device->state)->context, &own);
    assert_string_equal(fxcc_device_name(device), "Mock GPU 1");
    fxcc_device_close(device);

    fxcc_device_options options = {sizeof options, .has_gpu = 1, .gpu = 1};
    assert_int_equal(fxcc_device_open(&device, FXCC_DEVICE_CUDA, &options, NULL), FXCC_OK);
    assert_ptr_equal(((Cuda *)device->state)->context, &mock.primary[1]);
    fxcc_device_close(device);

    fxcc_error *error;
    options.gpu = MOCK_GPUS;
    fxcc_device_open(&device, FXCC_DEVICE_CUDA, &options, &error);
    expect_error(error, FXCC_ERROR_UNAVAILABLE, "there is no GPU 2");
    mock.context_depth--;
}

static void memory_is_copied_and_its_lack_is_counted(Context *cx) {
    fxcc_device *device;
    fxcc_error *error;
    void *memory;
    char back[6] = "";
    assert_int_equal(fxcc_device_open(&device, FXCC_DEVICE_CUDA, NULL, NULL), FXCC_OK);
    assert_int_equal(fxcc_device_allocate(device, &memory, sizeof back, NULL), FXCC_OK);
    assert_int_equal(fxcc_device_write(device, memory, "bytes", sizeof back, NULL), FXCC_OK);
    assert_int_equal(fxcc_device_read(device, back, memory, sizeof back, NULL), FXCC_OK);
    assert_string_equal(back, "bytes");
    fxcc_device_free(device, memory);
    mock.free_bytes = 1000;
    fxcc_device_allocate(device, &memory, 4096, &error);
    expect_error(error, FXCC_ERROR_MEMORY,
                 "4096 bytes were needed, and 1000 of 85899345920 are free");
    fxcc_device_close(device);
}

static void arguments_follow_the_kernel_abi(Context *cx) {
    Step launch = launch_named(cx, "everything", 7);
    launch.uses_control = launch.uses_seed = true;
    PUSH(cx, launch.symbols, 0);
    PUSH(cx, launch.buffers, NULL);
    PUSH(cx, launch.buffers, NULL);
    Rig rig;
    assert_int_equal(rig_up(cx, &rig, &launch, 1), FXCC_OK);
    const Signature *signature = &rig.instance->variant->executable.signature;
    launch.buffers.items[0] = signature->outputs.items[0].view.buffer;
    launch.buffers.items[1] = signature->inputs.items[0].view.buffer;
    launch.blocks = signature->inputs.items[0].view.size[0];
    struct CUstream_st stream = {0};
    rig.launch.stream = &stream;
    rig.launch.has_seed = 1;
    rig.launch.seed = 0xfedcba9876543210;
    mock.parameter_sizes = "884884";
    assert_int_equal(fxcc_instance_launch(rig.instance, &rig.launch, NULL), FXCC_OK);
    const MockLaunch *seen = &mock.launches[0];
    uint64_t expected[] = {(uintptr_t)rig.output,
                           (uintptr_t)rig.input,
                           5,
                           (uintptr_t)rig.instance->control,
                           0xfedcba9876543210,
                           1};
    assert_memory_equal(seen->arguments, expected, sizeof expected);
    assert_int_equal(seen->config.grid[0], 5);
    assert_int_equal(seen->config.block[0], 128);
    assert_ptr_equal(seen->config.stream, &stream);
    assert_ptr_equal(seen->context, &mock.primary[0]);
    rig_down(&rig);
}

static void launches_get_their_attributes(Context *cx) {
    Step launches[] = {launch_named(cx, "roomy", 1), launch_named(cx, "empty", 0),
                       launch_named(cx, "cluster_16", 32), launch_named(cx, "twin", 2)};
    launches[0].shared_bytes = 200 << 10;
    launches[2].cluster = 16;
    launches[2].overlaps = launches[3].overlaps = true;
    launches[3].anonymous = launches[0].anonymous;
    launches[3].shared_bytes = 60 << 10;
    Rig rig;
    assert_int_equal(rig_up(cx, &rig, launches, COUNT_OF(launches)), FXCC_OK);
    assert_int_equal(fxcc_instance_launch(rig.instance, &rig.launch, NULL), FXCC_OK);
    assert_int_equal(mock.launch_count, 3);
    assert_int_equal(mock.launches[0].config.shared_bytes, 200 << 10);
    assert_false(mock.launches[0].overlaps);
    assert_string_equal(mock.launches[1].name, "cluster_16");
    assert_false(mock.launches[1].overlaps); // it follows one that was not launched
    assert_true(mock.launches[2].overlaps);
    assert_string_equal(mock.launches[2].name, "roomy");
    assert_int_equal(mock.launches[2].config.shared_bytes, 60 << 10);
    rig_down(&rig);
}

static void a_launch_asks_for_the_context_and_launches(Context *cx) {
    Step launch = launch_named(cx, "plain", 1);
    Rig rig;
    assert_int_equal(rig_up(cx, &rig, &launch, 1), FXCC_OK);
    mock.contexts[mock.context_depth++] = &mock.primary[0];
    mock.calls = 0;
    assert_int_equal(fxcc_instance_launch(rig.instance, &rig.launch, NULL), FXCC_OK);
    assert_int_equal(mock.calls, 2);
    mock.context_depth--;

    fxcc_error *error;
    mock.calls_until_failure = 1;
    fxcc_instance_launch(rig.instance, &rig.launch, &error);
    expect_error(error, FXCC_ERROR_RUNTIME, "could not launch plain (1 blocks of 128 threads");
    launch.blocks = index_const(cx, (int64_t)1 << 32);
    fxcc_instance_launch(rig.instance, &rig.launch, &error);
    expect_error(error, FXCC_ERROR_UNSUPPORTED, "4294967296 blocks");
    rig_down(&rig);
}

static void a_whole_life_fits_inside_the_hosts_capture(Context *cx) {
    Step launch = launch_named(cx, "plain", 1);
    struct CUstream_st stream = {0};
    Rig rig;
    mock.host_is_capturing = true;
    assert_int_equal(rig_up(cx, &rig, &launch, 1), FXCC_OK);
    assert_true(((CUstream)rig.device->setup_stream)->is_non_blocking);
    rig.launch.stream = &stream;
    assert_int_equal(fxcc_instance_launch(rig.instance, &rig.launch, NULL), FXCC_OK);
    rig_down(&rig);
}

static void timing_subtracts_the_flushes_and_keeps_its_budget(Context *cx) {
    Step launches[] = {launch_named(cx, "first", 1), launch_named(cx, "second", 1)};
    Rig rig;
    assert_int_equal(rig_up(cx, &rig, launches, 2), FXCC_OK);
    double steps[3] = {0};
    fxcc_timing timing = {sizeof timing, .step_microseconds = steps, .step_capacity = 3};
    mock.kernel_microseconds = 12;
    assert_int_equal(fxcc_instance_time(rig.instance, &rig.launch, &timing, NULL), FXCC_OK);
    assert_float_equal(timing.microseconds, 24, 0.01);
    assert_float_equal(timing.copy_bytes_per_second / 1e6, MOCK_BYTES_PER_MICROSECOND, 100);
    assert_int_equal(timing.step_count, 2);
    assert_float_equal(steps[0], 12, 0.01);
    assert_float_equal(steps[1], 12, 0.01);
    assert_float_equal(steps[2], 0, 0);

    int allocations = mock.allocations;
    for (int microseconds = 1; microseconds < 2000; microseconds *= 3) {
        timing = (fxcc_timing)FXCC_INIT(fxcc_timing);
        mock.kernel_microseconds = microseconds;
        mock.clock = 0;
        assert_int_equal(fxcc_instance_time(rig.instance, &rig.launch, &timing, NULL), FXCC_OK);
        assert_float_equal(timing.microseconds, 2 * microseconds, 0.01);
        assert_true(mock.clock < 50000);
    }
    timing = (fxcc_timing){sizeof timing, .budget_milliseconds = 5};
    mock.kernel_microseconds = 12;
    mock.clock = 0;
    assert_int_equal(fxcc_instance_time(rig.instance, &rig.launch, &timing, NULL), FXCC_OK);
    assert_float_equal(timing.microseconds, 24, 0.01);
    assert_true(mock.clock < 6000);
    assert_int_equal(mock.allocations, allocations);
    rig_down(&rig);
}

static void each_failure_of_the_driver_is_an_error_and_leaks_nothing(Context *cx) {
    Step launch = launch_named(cx, "cluster_16", 16);
    launch.cluster = 16;
    launch.shared_bytes = 100 << 10;
    mock.kernel_microseconds = 1e6; // so that it is repeated little
    int failing = 0;
    for (fxcc_status status = FXCC_ERROR_RUNTIME; status != FXCC_OK;) {
        mock.calls_until_failure = ++failing;
        Rig rig;
        fxcc_timing timing = FXCC_INIT(fxcc_timing);
        status = rig_up(cx, &rig, &launch, 1);
        status = status ? status : fxcc_instance_time(rig.instance, &rig.launch, &timing, NULL);
        assert_int_equal(status, mock.calls_until_failure ? FXCC_OK : FXCC_ERROR_RUNTIME);
        rig_down(&rig);
        assert_false(expect_clean_mock(NULL));
    }
    assert_true(failing > 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MOCK_TEST(a_driver_without_a_gpu_is_named),
        MOCK_TEST(the_speed_of_memory_is_the_devices_own),
        MOCK_TEST(the_context_is_the_chosen_the_current_or_the_primary_one),
        MOCK_TEST(memory_is_copied_and_its_lack_is_counted),
        MOCK_TEST(arguments_follow_the_kernel_abi),
        MOCK_TEST(launches_get_their_attributes),
        MOCK_TEST(a_launch_asks_for_the_context_and_launches),
        MOCK_TEST(a_whole_life_fits_inside_the_hosts_capture),
        MOCK_TEST(timing_subtracts_the_flushes_and_keeps_its_budget),
        MOCK_TEST(each_failure_of_the_driver_is_an_error_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, make_cache_folder, remove_cache_folder);
}
