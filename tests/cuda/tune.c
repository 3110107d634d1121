// Tuning against the mock driver, where the test says how long each kernel takes.
#include "tests/cuda/gpu_host.h"

#include <sys/stat.h>

// Two maps that are too large to share a grid.
static const char graph[] = "def forward(x: 'f32[n, 4096]', y: 'f32[n + 1, 4096]'):\n"
                            "    a = neg(x)\n"
                            "    b = exp(y)\n"
                            "    return (a, b)\n";
enum { N = 2048 };

static double small_blocks_suit_b(const LaunchConfig *config, const char *name) {
    return strstr(name, "_b") && config->block[0] == 128 ? 50 : 100;
}

static fxcc_instance *prepared(fxcc_program_options options) {
    fxcc_instance *instance = instance_of(program_of(graph, options), FXCC_DEVICE_CUDA);
    assert_ok(prepare_at(instance, "n", N, NULL));
    return instance;
}

static void expect_blocks(Context *cx, fxcc_instance *instance, unsigned of_a, unsigned of_b) {
    fxcc_launch launch = launch_of(cx, 2, 2, 0);
    fxcc_report *report;
    mock.launch_count = 0;
    assert_ok(fxcc_instance_launch(instance, &launch, NULL));
    assert_ok(fxcc_instance_report(instance, NULL, &report, NULL));
    assert_int_equal(mock.launch_count, 2);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(mock.launches[i].config.block[0], i ? of_b : of_a);
        assert_int_equal(report->steps[i]->threads, i ? of_b : of_a);
    }
    fxcc_report_free(report);
    fxcc_instance_destroy(instance);
}

static void a_clause_can_name_its_kernel(Context *cx) {
    expect_blocks(cx,
                  prepared((fxcc_program_options){
                      .schedule = "outer=1 inner=64; @b inner=512; @a row inner=32"}),
                  64, 512);
    fxcc_program *program;
    fxcc_error *error;
    fxcc_program_options options = {sizeof options, .schedule = "@c inner=64"};
    fxcc_program_create(&program, graph, strlen(graph), &options, &error);
    expect_refusal(error, FXCC_ERROR_ARGUMENT, "names '@c', but the graph has no such node");
}

static void each_kernel_gets_its_winner_which_is_remembered(Context *cx) {
    fxcc_program_options options = {.schedule = "outer=1 inner=64", .tunes = 1};
    mock.kernel_time = small_blocks_suit_b;
    fxcc_instance *instance = prepared(options);
    assert_string_equal(fxcc_instance_schedule(instance),
                        "outer=1 inner=64; @b map inner=128 outer=1");
    expect_blocks(cx, instance, 64, 128);

    mock.launch_count = 0;
    instance = prepared(options);
    assert_int_equal(mock.launch_count, 0);
    expect_blocks(cx, instance, 64, 128);
    options.tunes = 0;
    expect_blocks(cx, prepared(options), 64, 64);

    fxcc_cache_info info = FXCC_INIT(fxcc_cache_info);
    assert_ok(fxcc_cache_describe(&info, NULL));
    assert_int_equal(info.tunings, 1);
    fxcc_bytes_free(&info.folder);
}

// Puts a file of tests/stored where the cache keeps it, in a folder that has nothing else.
static void restore_record(Context *cx, const char *name) {
    enum { KEY_DIGITS = 32 };
    fxcc_cache_info info = FXCC_INIT(fxcc_cache_info);
    assert_ok(fxcc_cache_clear(NULL));
    assert_ok(fxcc_cache_describe(&info, NULL));
    const char *shard = format(cx, "%s/%c", info.folder.data, name[KEY_DIGITS - 1]);
    (void)mkdir(info.folder.data, S_IRWXU);
    (void)mkdir(shard, S_IRWXU);
    fxcc_bytes_free(&info.folder);
    fxcc_bytes record = file_bytes(cx, STORED_FILES, name);
    FILE *file = fopen(format(cx, "%s/%s", shard, name), "wb");
    INVARIANT(cx, file);
    assert_int_equal(fwrite(record.data, 1, record.length, file), record.length);
    assert_int_equal(fclose(file), 0);
}

// No kernel is faster than another here, so only the record can name a winner.
static void a_record_of_the_first_release_is_still_used(Context *cx) {
    restore_record(cx, "01460f29b9e59bb342bfb527fe9dfe6d.tuning");
    fxcc_instance *instance =
        prepared((fxcc_program_options){.schedule = "outer=1 inner=64", .tunes = 1});
    assert_int_equal(mock.launch_count, 0);
    expect_blocks(cx, instance, 64, 128);
}

static double small_blocks_gain_little(const LaunchConfig *config, const char *name) {
    return config->block[0] == 128 ? 98 : 100;
}

static void a_gain_within_noise_changes_nothing(Context *cx) {
    mock.kernel_time = small_blocks_gain_little;
    fxcc_instance *instance = prepared((fxcc_program_options){.tunes = 1});
    assert_string_equal(fxcc_instance_schedule(instance), "");
    fxcc_instance_destroy(instance);
}

static void without_memory_to_tune_it_warns_and_runs(Context *cx) {
    fxcc_program *program =
        program_of(graph, (fxcc_program_options){.schedule = "outer=1 inner=32", .tunes = 1});
    fxcc_instance *instance = instance_of(program, FXCC_DEVICE_CUDA);
    fxcc_bytes warnings;
    mock.free_bytes = 1 << 20;
    assert_ok(prepare_at(instance, "n", N, NULL));
    assert_ok(fxcc_program_warnings(program, &warnings, NULL));
    assert_contains(warnings.data, "warning: the kernels were not tuned: out of GPU memory");
    fxcc_bytes_free(&warnings);
    expect_blocks(cx, instance, 32, 32);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GPU_TEST(a_clause_can_name_its_kernel),
        GPU_TEST(each_kernel_gets_its_winner_which_is_remembered),
        GPU_TEST(a_record_of_the_first_release_is_still_used),
        GPU_TEST(a_gain_within_noise_changes_nothing),
        GPU_TEST(without_memory_to_tune_it_warns_and_runs),
    };
    return cmocka_run_group_tests(tests, make_cache_folder, remove_cache_folder);
}
