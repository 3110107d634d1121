// Machines other than a whole H100 with current software: small GPUs, Jetsons, old drivers and
// libraries that do not suit the driver.
#include "runtime/bundle/bundle.h"
#include "runtime/instance.h"
#include "tests/cuda/gpu_host.h"

static const char long_rows[] = "def forward(x: 'f32[2, 16384]'):\n"
                                "    return _softmax(x, -1, False)\n";
static const char negate[] = "def forward(x: 'f32[4]'):\n    return neg(x)\n";

static fxcc_instance *compiled(const char *text, const char *schedule) {
    return instance_of(program_of(text, (fxcc_program_options){.schedule = schedule}),
                       FXCC_DEVICE_CUDA);
}

// The second architecture may repeat the first.
static fxcc_instance *bundled(const char *text, const char *schedule, int first, int second) {
    fxcc_program *program = program_of(text, (fxcc_program_options){.schedule = schedule});
    fxcc_bundle_options options = {sizeof options, (int[]){first, second}, 2};
    fxcc_bytes bytes;
    assert_ok(fxcc_program_bundle(program, NULL, &options, &bytes, NULL, NULL));
    fxcc_program_destroy(program);
    return instance_from(bytes);
}

// These three destroy the instance.
static int cluster_of(fxcc_instance *instance) {
    assert_ok(fxcc_instance_prepare(instance, NULL, NULL));
    int cluster = largest_cluster(&instance->variant->executable);
    fxcc_instance_destroy(instance);
    return cluster;
}

// Zero if the bundle has none for the GPU.
static int arch_of(fxcc_instance *instance) {
    fxcc_status status = fxcc_instance_prepare(instance, NULL, NULL);
    int arch = status == FXCC_ERROR_UNAVAILABLE ? 0 : instance->variant->executable.target.arch;
    fxcc_instance_destroy(instance);
    return arch;
}

static void expect_unprepared(fxcc_instance *instance, fxcc_status status, const char *part) {
    fxcc_error *error;
    fxcc_instance_prepare(instance, NULL, &error);
    expect_refusal(error, status, part);
    fxcc_instance_destroy(instance);
}

static void clusters_are_no_larger_than_the_gpu_says(Context *cx) {
    static const int cases[][2] = {{16, 16}, {18, 16}, {14, 8}, {4, 4}, {1, 1}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        mock.largest_cluster = cases[i][0];
        assert_int_equal(cluster_of(compiled(long_rows, "cluster=16")), cases[i][1]);
    }
    mock.refuses_ptx = true;
    assert_int_equal(cluster_of(compiled(long_rows, "cluster=16")), 16);
}

static void a_bundle_also_has_portable_clusters(Context *cx) {
    assert_int_equal(cluster_of(bundled(long_rows, "cluster=16", 90, 90)), 16);
    mock.largest_cluster = 8;
    assert_int_equal(cluster_of(bundled(long_rows, "cluster=16", 90, 90)), 8);
    mock.largest_cluster = 4;
    expect_unprepared(bundled(long_rows, "cluster=16", 90, 90), FXCC_ERROR_UNAVAILABLE,
                      "clusters of 8 blocks, and this GPU runs at most 4; make it with --schedule "
                      "cluster=4");
    assert_int_equal(cluster_of(bundled(long_rows, "cluster=4", 90, 90)), 4);
}

static void a_jetson_and_a_desktop_keep_to_their_own_cubins(Context *cx) {
    static const struct {
        int first, second, gpu, driver, taken;
    } cases[] = {
        {80, 87, 89, 13000, 80}, {87, 87, 89, 13020, 0},  {80, 87, 87, 12060, 87},
        {80, 86, 87, 13000, 0},  {80, 86, 87, 13020, 86}, {80, 89, 86, 13000, 80},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        mock.arch = cases[i].gpu;
        mock.version = cases[i].driver;
        assert_int_equal(arch_of(bundled(negate, NULL, cases[i].first, cases[i].second)),
                         cases[i].taken);
    }
    assert_true(cubin_runs_on(100, 103, 13000));
    assert_false(cubin_runs_on(100, 101, 12080) || cubin_runs_on(101, 103, 12090));
}

static void each_architecture_has_its_own_limits(Context *cx) {
    assert_int_equal(target_for(cx, 88, 0).shared_bytes, 99 << 10);
    assert_int_equal(target_for(cx, 101, 0).max_cluster, 8);
    assert_int_equal(target_for(cx, 103, 0).max_cluster, 16);
}

static void a_gpu_that_nvrtc_does_not_know_runs_its_generations_code(Context *cx) {
    mock.arch = 95;
    assert_int_equal(arch_of(compiled(negate, NULL)), 95);
}

static void an_old_driver_captures_no_overlap(Context *cx) {
    static const char text[] = "def forward(x: 'f32[4096, 96]'):\n"
                               "    return cumsum(sub(x, mean(x, [0], True)), 1)\n";
    for (mock.version = 12020; mock.version <= 12030; mock.version += 10) {
        fxcc_instance *instance = compiled(text, NULL);
        struct CUgraph_st graph = {0};
        struct CUstream_st stream = {0};
        fxcc_launch launch = launch_of(cx, 1, 1, 0);
        launch.stream = &stream;
        for (int is_captured = 0; is_captured <= 1; is_captured++) {
            stream.capture = is_captured ? &graph : NULL;
            mock.launch_count = 0;
            assert_ok(fxcc_instance_run(instance, NULL, &launch, NULL));
            assert_int_equal(mock.launches[1].overlaps, !is_captured || mock.version == 12030);
        }
        fxcc_instance_destroy(instance);
    }
}

static const ToolkitLibrary invented = {
    "Invented",
    "FXCC_INVENTED",
    {{13, "libinvented.so.13", "invented"}, {12, "libinvented.so.12", "invented-cu12"}}};

static void bind_invented(Context *cx, void *data) {
    toolkit_bind(cx, &invented, NULL, 0, NULL);
}

static void libraries_and_advice_suit_the_driver(Context *cx) {
    assert_contains(failure_of(cx, bind_invented, NULL), "'pip install invented'");
    mock.version = 12080;
    assert_contains(failure_of(cx, bind_invented, NULL), "'pip install invented-cu12'");

    const char *newer = install(cx, "toolkit/lib64/libinvented.so.13");
    setenv("CUDA_PATH", format(cx, "%s/toolkit", getenv("TEST_FOLDER")), 1);
    assert_string_equal(toolkit_find(cx, &invented), newer);
    assert_contains(failure_of(cx, bind_invented, NULL),
                    "is for CUDA 13, but the driver is for CUDA 12");

    const char *older =
        install(cx, "env/lib/python3.9/site-packages/nvidia/a/lib/libinvented.so.12");
    setenv("VIRTUAL_ENV", format(cx, "%s/env", getenv("TEST_FOLDER")), 1);
    assert_string_equal(toolkit_find(cx, &invented), older);
    mock.version = 13000;
    assert_string_equal(toolkit_find(cx, &invented), newer);
}

// The mock cuDNN refuses whatever reaches it.
static void cudnns_versions_are_read(Context *cx) {
    static const char attention[] = "def forward(q: 'f16[1, 2, 512, 64]'):\n"
                                    "    return scaled_dot_product_attention(q, q, q)\n";
    static const char convolution[] =
        "def forward(x: 'f16[1, 16, 8, 8]', w: 'f16[16, 16, 3, 3]'):\n"
        "    return conv2d(x, w)\n";
    setenv("MOCK_CUDNN_CUDA", "13000", 1);
    setenv("MOCK_CUDNN_VERSION", "91001", 1);
    expect_unprepared(compiled(attention, NULL), FXCC_ERROR_UNAVAILABLE,
                      "or later, and this is 9.10.1");
    expect_unprepared(compiled(convolution, NULL), FXCC_ERROR_UNSUPPORTED, "cuDNN refuses the");
    setenv("MOCK_CUDNN_VERSION", "91002", 1);
    expect_unprepared(compiled(attention, NULL), FXCC_ERROR_UNSUPPORTED, "cuDNN refuses the");
    mock.version = 12080;
    expect_unprepared(compiled(convolution, NULL), FXCC_ERROR_UNAVAILABLE,
                      "the driver is for CUDA 12; update the driver, run 'pip install "
                      "nvidia-cudnn-cu12'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GPU_TEST(clusters_are_no_larger_than_the_gpu_says),
        GPU_TEST(a_bundle_also_has_portable_clusters),
        GPU_TEST(a_jetson_and_a_desktop_keep_to_their_own_cubins),
        GPU_TEST(each_architecture_has_its_own_limits),
        GPU_TEST(a_gpu_that_nvrtc_does_not_know_runs_its_generations_code),
        GPU_TEST(an_old_driver_captures_no_overlap),
        GPU_TEST(cudnns_versions_are_read),
        GPU_TEST(libraries_and_advice_suit_the_driver),
    };
    return cmocka_run_group_tests(tests, make_cache_folder, remove_cache_folder);
}
