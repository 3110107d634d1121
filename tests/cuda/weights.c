// Weights and state as a host sees them: on the emulator for values, on the mock for the driver.
#include "tests/cuda/gpu_host.h"

// The exponential needs only the weight, and is too dear to compute again in the product.
static const char counter[] = "def forward(w: 'f32[64, 64]', total: 'f32[64]', x: 'f32[n, 64]'):\n"
                              "    y = mm(x, exp2(w))\n"
                              "    add_(total, sum(y, [0]))\n"
                              "    return (permute(y, [1, 0]), n)\n"
                              "Graph signature:\n"
                              "    w: PARAMETER target='layer.weight'\n"
                              "    total: BUFFER target='layer.total'\n"
                              "    out0: USER_OUTPUT target='y'\n";
enum { WIDTH = 64, ROWS = 200 };

// The weights are 1 and the state is 5, and the program keeps its own copies of both.
static fxcc_program *counter_program(void) {
    float w[WIDTH * WIDTH], total[WIDTH];
    for (int i = 0; i < WIDTH * WIDTH; i++) {
        w[i] = 1;
        total[i % WIDTH] = 5;
    }
    const int64_t sizes[] = {WIDTH, WIDTH};
    fxcc_named_value weights[] = {{"layer.weight", {FXCC_TENSOR, FXCC_F32, 2, sizes, NULL, w}},
                                  {"layer.total", {FXCC_TENSOR, FXCC_F32, 1, sizes, NULL, total}}};
    fxcc_program *program =
        program_of(counter, (fxcc_program_options){.weights = weights, .weight_count = 2});
    explicit_bzero(w, sizeof w);
    return program;
}

static void two_instances(fxcc_device_kind kind, fxcc_instance *instances[2]) {
    fxcc_program *program = counter_program();
    fxcc_device *device;
    assert_ok(fxcc_device_open(&device, kind, NULL, NULL));
    for (int i = 0; i < 2; i++)
        assert_ok(fxcc_instance_create(&instances[i], program, device, NULL, NULL));
    fxcc_device_close(device);
    fxcc_program_destroy(program);
}

// Row r of x is all r, so that of y is all 2 * WIDTH * r.
static fxcc_status invoke(fxcc_instance *instance, int64_t rows, fxcc_error **error) {
    float column[ROWS];
    for (int row = 0; row < ROWS; row++)
        column[row] = (float)row;
    fxcc_named_value x = {
        "x", {FXCC_TENSOR, FXCC_F32, 2, (int64_t[]){rows, WIDTH}, (int64_t[]){1, 0}, column}};
    return fxcc_instance_invoke(instance, &x, 1, error);
}

static float element(fxcc_instance *instance, const char *name, int index) {
    fxcc_value value;
    assert_ok(fxcc_instance_result(instance, name, &value, NULL));
    return ((float *)value.data)[index];
}

static fxcc_port input_of(const fxcc_instance *instance, int index) {
    fxcc_port port = FXCC_INIT(fxcc_port);
    assert_ok(fxcc_instance_input(instance, index, &port, NULL));
    return port;
}

static void a_host_sees_only_its_own_inputs(Context *cx) {
    fxcc_program *program = counter_program();
    assert_int_equal(fxcc_program_input_count(program), 1);
    assert_int_equal(fxcc_program_held_count(program), 2);
    assert_true(fxcc_program_has_state(program));
    assert_int_equal(fxcc_program_find_input(program, "x"), 0);
    assert_int_equal(fxcc_program_find_input(program, "w"), -1);
    assert_int_equal(fxcc_program_find_output(program, "y"), 0);
    assert_int_equal(fxcc_program_find_output(program, "out1"), 1);
    fxcc_instance *instance = instance_of(program, FXCC_DEVICE_EMU);
    _Alignas(16) float x[WIDTH] = {3}, y[WIDTH];
    fxcc_launch launch = {sizeof launch, (void *[]){x}, 1, (void *[]){y, NULL}, 2};
    assert_ok(prepare_at(instance, "x.0", 1, NULL));
    assert_ok(fxcc_instance_launch(instance, &launch, NULL));
    assert_true(y[WIDTH - 1] == 6);
    assert_int_equal(input_of(instance, 0).role, FXCC_ROLE_USER);
    assert_int_equal(input_of(instance, 1).role, FXCC_ROLE_WEIGHT);
    assert_int_equal(input_of(instance, 2).role, FXCC_ROLE_STATE);
    assert_string_equal(input_of(instance, 2).target, "layer.total");
    assert_true(*(float *)input_of(instance, 2).data == 11);
    fxcc_instance_destroy(instance);
}

static void state_belongs_to_an_instance_and_outlives_its_variants(Context *cx) {
    fxcc_instance *instances[2];
    two_instances(FXCC_DEVICE_EMU, instances);
    assert_ok(invoke(instances[0], 3, NULL));
    assert_true(element(instances[0], "y", 2) == 2 * WIDTH * 2);
    assert_ok(invoke(instances[1], ROWS, NULL));
    assert_ok(invoke(instances[0], ROWS, NULL));
    float once = 5 + WIDTH * ROWS * (ROWS - 1);
    assert_true(element(instances[0], "layer.total", 0) == once + 2 * WIDTH * 3);
    assert_true(element(instances[1], "total", 0) == once);
    assert_ptr_equal(input_of(instances[0], 1).data, input_of(instances[1], 1).data);
    assert_ok(fxcc_instance_reset(instances[0], NULL, NULL));
    assert_true(element(instances[0], "total", 0) == 5 &&
                element(instances[1], "total", 0) == once);
    fxcc_value rows;
    assert_ok(fxcc_instance_result(instances[0], "out1", &rows, NULL));
    assert_int_equal(rows.number, ROWS);
    fxcc_instance_destroy(instances[0]);
    fxcc_instance_destroy(instances[1]);
}

static void wrong_names_are_refused(Context *cx) {
    fxcc_instance *instance = instance_of(counter_program(), FXCC_DEVICE_CPU);
    fxcc_error *error;
    fxcc_value value;
    fxcc_instance_result(instance, "y", &value, &error);
    expect_refusal(error, FXCC_ERROR_ARGUMENT, "no results");
    fxcc_instance_invoke(instance, NULL, 0, &error);
    expect_refusal(error, FXCC_ERROR_ARGUMENT, "lack the input 'x'");
    fxcc_instance_invoke(instance, &(fxcc_named_value){"w"}, 1, &error);
    expect_refusal(error, FXCC_ERROR_ARGUMENT, "no input 'w'; it takes x");
    assert_ok(invoke(instance, 1, NULL));
    fxcc_instance_result(instance, "out2", &value, &error);
    expect_refusal(error, FXCC_ERROR_ARGUMENT, "outputs are y, or out0 to out1");
    fxcc_instance_destroy(instance);
}

static void what_needs_only_weights_is_computed_by_one_prepare(Context *cx) {
    fxcc_instance *instances[2];
    two_instances(FXCC_DEVICE_CUDA, instances);
    for (int i = 0; i < 2; i++) {
        assert_ok(prepare_at(instances[i], "n", ROWS, NULL));
        assert_int_equal(mock.launch_count, 1);
    }
    assert_ok(invoke(instances[1], ROWS, NULL));
    for (int i = 1; i < MIN(mock.launch_count, MOCK_LAUNCHES); i++)
        assert_string_not_equal(mock.launches[i].name, mock.launches[0].name);
    fxcc_instance_destroy(instances[0]);
    fxcc_instance_destroy(instances[1]);
}

static void a_repeated_invoke_is_replayed(Context *cx) {
    fxcc_instance *instance = instance_of(counter_program(), FXCC_DEVICE_CUDA);
    mock.kernel_microseconds = 1;
    assert_ok(invoke(instance, 1, NULL));
    assert_ok(invoke(instance, 1, NULL));
    int launches = mock.launch_count, allocations = mock.allocations;
    double clock = mock.clock;
    assert_ok(invoke(instance, 1, NULL));
    assert_true(mock.launch_count == launches && mock.allocations == allocations);
    assert_true(mock.clock > clock);
    assert_ok(invoke(instance, 2, NULL));
    assert_true(mock.launch_count > launches);
    fxcc_instance_destroy(instance);
}

static void any_call_of_the_driver_may_fail(Context *cx) {
    for (int calls = 1, has_failed = 1; has_failed; calls++) {
        fxcc_instance *instance = instance_of(counter_program(), FXCC_DEVICE_CUDA);
        mock.calls_until_failure = calls;
        for (int repeat = 0; repeat < 2; repeat++)
            invoke(instance, 1, NULL);
        has_failed = mock.calls_until_failure <= 0;
        mock.calls_until_failure = 0;
        assert_ok(invoke(instance, 1, NULL));
        assert_true(element(instance, "total", 0) == 5 && element(instance, "w", 0) == 1);
        fxcc_instance_destroy(instance);
        assert_int_equal(mock.live, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GPU_TEST(a_host_sees_only_its_own_inputs),
        GPU_TEST(state_belongs_to_an_instance_and_outlives_its_variants),
        GPU_TEST(wrong_names_are_refused),
        GPU_TEST(what_needs_only_weights_is_computed_by_one_prepare),
        GPU_TEST(a_repeated_invoke_is_replayed),
        GPU_TEST(any_call_of_the_driver_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
