// The public API as a host uses it. Every test runs on each device that needs no GPU.
#include "tests/unit/unit.h"

#include <fxcc.h>
#include <pthread.h>

static const char row_sums[] = "def forward(x: \"f32[n, 4]\"):\n"
                               "    return (sum(mul(x, 2), [1]),)\n";
static const char seeds[] = "def forward():\n"
                            "    return (inductor_seeds(2),)\n";

enum { MOST_ROWS = 64 };

typedef struct {
    fxcc_device *device;
    fxcc_program *program;
    fxcc_instance *instance;
} Host;

#define assert_ok(call) assert_int_equal(call, FXCC_OK)
// `call` passes &error.
#define assert_error(call, status, part)                                                           \
    do {                                                                                           \
        fxcc_error *error = NULL;                                                                  \
        assert_int_equal(call, status);                                                            \
        assert_int_equal(fxcc_error_status(error), status);                                        \
        assert_contains(fxcc_error_message(error), part);                                          \
        fxcc_error_free(error);                                                                    \
    } while (0)

static Host start(void **kind, const char *text) {
    Host host;
    assert_ok(fxcc_device_open(&host.device, *(fxcc_device_kind *)*kind, NULL, NULL));
    assert_ok(fxcc_program_create(&host.program, text, strlen(text), NULL, NULL));
    assert_ok(fxcc_instance_create(&host.instance, host.program, host.device, NULL, NULL));
    return host;
}

static void finish(Host host) {
    fxcc_instance_destroy(host.instance);
    fxcc_program_destroy(host.program);
    fxcc_device_close(host.device);
}

static fxcc_status prepare(fxcc_instance *instance, const char *name, int64_t value,
                           fxcc_error **error) {
    fxcc_sizes sizes = {sizeof sizes, .dims = &(fxcc_dim){name, value}, .dim_count = 1};
    return fxcc_instance_prepare(instance, &sizes, error);
}

// Runs `row_sums` on an input that starts `skew` floats after an aligned address.
static bool sums_rows(fxcc_instance *instance, int rows, int skew, void *workspace) {
    _Alignas(16) float storage[4 * MOST_ROWS + 4], out[MOST_ROWS];
    float *x = storage + skew;
    for (int i = 0; i < 4 * rows; i++)
        x[i] = (float)i;
    fxcc_value value = {FXCC_TENSOR, FXCC_F32, 2, (int64_t[]){rows, 4}, .data = x};
    fxcc_sizes sizes = {sizeof sizes, .inputs = &value, .input_count = 1};
    fxcc_launch launch = {sizeof launch, .outputs = (void *[]){out}, .output_count = 1,
                          .workspace = workspace};
    bool right = fxcc_instance_run(instance, &sizes, &launch, NULL) == FXCC_OK;
    for (int row = 0; right && row < rows; row++)
        right = out[row] == (float)(32 * row + 12);
    return right;
}

static void a_program_describes_itself(void **kind) {
    Host host = start(kind, row_sums);
    assert_int_equal(fxcc_program_input_count(host.program), 1);
    assert_string_equal(fxcc_program_input_name(host.program, 0), "x");
    assert_null(fxcc_program_input_name(host.program, 1));
    assert_string_equal(fxcc_program_symbol_name(host.program, 0), "n");
    assert_ok(prepare(host.instance, "n", 5, NULL));
    assert_int_equal(fxcc_instance_symbol(host.instance, 0), 5);
    fxcc_port port = FXCC_INIT(fxcc_port);
    assert_ok(fxcc_instance_output(host.instance, 0, &port, NULL));
    assert_true(port.dtype == FXCC_F32 && port.rank == 1 && port.sizes[0] == 5);
    assert_int_equal(port.storage_bytes, 20);
    assert_int_equal(port.owner_output, 0);
    finish(host);
}

static void a_bad_graph_gives_no_program(void **kind) {
    fxcc_program *program = (fxcc_program *)kind;
    fxcc_program_options options = {sizeof options, .name = "mine.fx"};
    assert_error(fxcc_program_create(&program, row_sums, 40, &options, &error), FXCC_ERROR_GRAPH,
                 "mine.fx:2:");
    assert_null(program);
    assert_int_equal(fxcc_program_create(&program, "", 0, NULL, NULL), FXCC_ERROR_GRAPH);
}

static void misuse_is_an_error_and_harms_nothing(void **kind) {
    Host host = start(kind, row_sums);
    fxcc_device *device;
    fxcc_port port = FXCC_INIT(fxcc_port);
    fxcc_launch launch = FXCC_INIT(fxcc_launch);
    const fxcc_status argument = FXCC_ERROR_ARGUMENT;
    assert_error(fxcc_device_open(&device, 99, NULL, &error), argument, "not a kind of device");
    assert_error(fxcc_instance_prepare(NULL, NULL, &error), argument, "the instance");
    assert_error(fxcc_instance_launch(host.instance, &launch, &error), argument, "not prepared");
    assert_error(prepare(host.instance, "m", 3, &error), argument, "'m'");
    assert_ok(prepare(host.instance, "n", 3, NULL));
    assert_error(fxcc_instance_output(host.instance, 1, &port, &error), argument, "no output 1");
    assert_error(fxcc_instance_launch(host.instance, &launch, &error), argument, "an address");
    launch = (fxcc_launch){sizeof launch, (void *[]){NULL}, 1, (void *[]){&port}, 1};
    assert_error(fxcc_instance_launch(host.instance, &launch, &error), argument, "input 0 is NULL");

    fxcc_value value = {FXCC_TENSOR, FXCC_F16, 2, (int64_t[]){3, 4}};
    fxcc_sizes sizes = {sizeof sizes, .inputs = &value, .input_count = 1};
    assert_error(fxcc_instance_prepare(host.instance, &sizes, &error), argument, "f16");
    assert_true(sums_rows(host.instance, 3, 0, NULL));
    finish(host);
}

static void structs_of_other_versions_work(void **kind) {
    Host host = start(kind, row_sums);
    fxcc_dim dim = {"n", 3};
    // An older caller's struct ends sooner, and what lies after it is not ours.
    fxcc_sizes older;
    memset(&older, 0x55, sizeof older);
    older.struct_size = offsetof(fxcc_sizes, inputs);
    older.dims = &dim;
    older.dim_count = 1;
    assert_ok(fxcc_instance_prepare(host.instance, &older, NULL));
    fxcc_port port = {offsetof(fxcc_port, offset), .storage_bytes = 12345};
    assert_ok(fxcc_instance_input(host.instance, 0, &port, NULL));
    assert_int_equal(port.sizes[0], 3);
    assert_int_equal(port.storage_bytes, 12345);

    // A newer caller's is fine as long as it asks for nothing new.
    struct {
        fxcc_sizes known;
        int64_t future;
    } newer = {{sizeof newer, &dim, 1}, 0};
    assert_ok(fxcc_instance_prepare(host.instance, &newer.known, NULL));
    newer.future = 1;
    assert_int_not_equal(fxcc_instance_prepare(host.instance, &newer.known, NULL), FXCC_OK);
    assert_error(fxcc_instance_prepare(host.instance, &(fxcc_sizes){0}, &error),
                 FXCC_ERROR_ARGUMENT, "FXCC_INIT");
    finish(host);
}

static void variants_are_shared_and_reused(void **kind) {
    Host host = start(kind, row_sums);
    assert_int_equal(fxcc_program_variant_count(host.program), 0);
    assert_true(sums_rows(host.instance, 40, 0, NULL));
    assert_true(sums_rows(host.instance, 41, 0, NULL));
    assert_int_equal(fxcc_program_variant_count(host.program), 1);
    assert_true(sums_rows(host.instance, 40, 1, NULL));
    assert_int_equal(fxcc_program_variant_count(host.program), 2);

    fxcc_instance *second;
    assert_ok(fxcc_instance_create(&second, host.program, host.device, NULL, NULL));
    assert_true(sums_rows(second, 41, 0, NULL));
    assert_int_equal(fxcc_program_variant_count(host.program), 2);
    assert_true(sums_rows(second, 1, 0, NULL));
    assert_true(sums_rows(second, 0, 0, NULL));
    fxcc_instance_destroy(second);
    finish(host);
}

static void a_seed_repeats_and_its_absence_does_not(void **kind) {
    Host host = start(kind, seeds);
    _Alignas(16) uint64_t out[2];
    fxcc_launch launch = {sizeof launch, .outputs = (void *[]){out}, .output_count = 1};
    uint64_t previous = 0;
    for (int i = 0; i < 6; i++) {
        launch.has_seed = i % 3 == 0;
        assert_ok(fxcc_instance_run(host.instance, NULL, &launch, NULL));
        // SplitMix64's first outputs from zero.
        bool is_seeded = out[0] == 0xE220A8397B1DCDAF && out[1] == 0x6E789E6AA1B965F4;
        assert_int_equal(is_seeded, launch.has_seed);
        assert_int_not_equal(out[0], previous);
        previous = out[0];
    }
    finish(host);
}

static void an_instance_outlives_its_makers(void **kind) {
    char *text = strdup(row_sums);
    Host host = start(kind, text);
    free(text);
    fxcc_program_destroy(host.program);
    fxcc_device_close(host.device);
    assert_true(sums_rows(host.instance, 7, 0, NULL));
    fxcc_instance_destroy(host.instance);
    finish((Host){0});
}

static void a_variant_outlives_its_device(void **kind) {
    Host first = start(kind, row_sums), second = start(kind, seeds);
    assert_true(sums_rows(first.instance, 7, 0, NULL));
    fxcc_instance_destroy(first.instance);
    fxcc_device_close(first.device);
    assert_ok(fxcc_instance_create(&first.instance, first.program, second.device, NULL, NULL));
    assert_true(sums_rows(first.instance, 7, 0, NULL));
    assert_int_equal(fxcc_program_variant_count(first.program), 1);
    first.device = NULL;
    finish(first);
    finish(second);
}

static void a_workspace_can_be_lent(void **kind) {
    Host host = start(kind, row_sums);
    fxcc_instance *borrower;
    fxcc_instance_options options = {sizeof options, .lends_workspace = 1};
    assert_ok(fxcc_instance_create(&borrower, host.program, host.device, &options, NULL));
    assert_ok(prepare(borrower, "n", 9, NULL));
    size_t bytes = fxcc_instance_workspace_bytes(borrower);
    void *workspace;
    assert_ok(fxcc_device_allocate(host.device, &workspace, bytes, NULL));
    assert_true(sums_rows(borrower, 9, 0, workspace));
    assert_int_equal(sums_rows(borrower, 9, 0, NULL), bytes == 0);
    fxcc_device_free(host.device, workspace);
    fxcc_instance_destroy(borrower);
    finish(host);
}

// Returns its argument if all went well.
static void *use_from_a_thread(void *shared) {
    const Host *host = shared;
    fxcc_instance *own;
    bool right = fxcc_instance_create(&own, host->program, host->device, NULL, NULL) == FXCC_OK;
    for (int i = 0; i < 200 && right; i++)
        right = sums_rows(own, 40 + i % 2, 0, NULL);
    fxcc_instance_destroy(own);
    return right ? shared : NULL;
}

static void threads_share_a_program(void **kind) {
    Host host = start(kind, row_sums);
    pthread_t threads[4];
    for (int i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(threads + i, NULL, use_from_a_thread, &host), 0);
    for (int i = 0; i < COUNT_OF(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    assert_int_equal(fxcc_program_variant_count(host.program), 1);
    finish(host);
}

static fxcc_device_kind evaluator = FXCC_DEVICE_CPU, emulator = FXCC_DEVICE_EMU;
#define ON(kind, test)                                                                             \
    { .name = #test " (" #kind ")", .test_func = (test), .initial_state = &(kind) }
#define ON_BOTH(test) ON(evaluator, test), ON(emulator, test)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_program_describes_itself),
        ON(evaluator, a_bad_graph_gives_no_program),
        ON_BOTH(misuse_is_an_error_and_harms_nothing),
        ON(evaluator, structs_of_other_versions_work),
        ON_BOTH(variants_are_shared_and_reused),
        ON_BOTH(a_seed_repeats_and_its_absence_does_not),
        ON_BOTH(an_instance_outlives_its_makers),
        ON_BOTH(a_variant_outlives_its_device),
        ON_BOTH(a_workspace_can_be_lent),
        ON_BOTH(threads_share_a_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
