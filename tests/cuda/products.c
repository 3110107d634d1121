// Matrix products on the GPU's backend, through a mock driver and a mock cuBLASLt that computes in
// host memory, against the reference evaluator.
#include "tests/unit/unit.h"

#include <fxcc.h>
#include <stdio.h>

enum { ROOM = 256, PAST_TF32 = 4097 };

static void run(fxcc_device_kind kind, fxcc_tf32 tf32, const char *text, float *out) {
    _Alignas(16) float inputs[3][ROOM];
    for (int i = 0; i < 3 * ROOM; i++)
        inputs[i / ROOM][i % ROOM] = (float)((i * 7 % 11 - 5) * (i < ROOM ? PAST_TF32 : 1));
    fxcc_device *device;
    fxcc_program *program;
    fxcc_instance *instance;
    fxcc_error *error = NULL;
    fxcc_program_options options = {sizeof options, .tf32 = tf32};
    fxcc_launch launch = {sizeof launch, (void *[]){inputs[0], inputs[1], inputs[2]}, 3,
                          (void *[]){out}, 1};
    assert_int_equal(fxcc_device_open(&device, kind, NULL, NULL), FXCC_OK);
    assert_int_equal(fxcc_program_create(&program, text, strlen(text), &options, NULL), FXCC_OK);
    assert_int_equal(fxcc_instance_create(&instance, program, device, NULL, NULL), FXCC_OK);
    if (fxcc_instance_run(instance, NULL, &launch, &error))
        fail_msg("%s", fxcc_error_message(error));
    fxcc_instance_destroy(instance);
    fxcc_program_destroy(program);
    fxcc_device_close(device);
}

// Products of up to eight rows are generated, and the mock driver runs no kernel.
static void every_layout_reaches_the_library_as_it_is(void **state) {
    static const char *const cases[][3] = {
        {"[10, 5]", "[5, 9]", "addmm(c, a, b)"},
        {"[10, 5][1, 12]", "[5, 9][1, 7]", "addmm(c, a, b)"},
        {"[10, 5][9, 1]", "[5, 9][12, 1]", "mm(a, b)"},
        {"[1]", "[5, 9]", "mm(t(b), b)"},
        {"[2, 10, 5][61, 1, 10]", "[2, 5, 9]", "baddbmm(c, a, b)"},
        {"[2, 10, 5][0, 5, 1]", "[2, 5, 9][5, 1, 10]", "bmm(a, b)"},
        {"[2, 10, 5]", "[5, 9]", "matmul(a, b)"},
        {"[2, 4, 3, 3][36, 1, 12, 4]", "[12, 4, 1, 1]", "conv2d(a, b)"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        char text[256];
        _Alignas(16) float got[ROOM] = {0}, expected[ROOM] = {0};
        (void)snprintf(
            text, sizeof text,
            "def forward(a: \"f32%s\", b: \"f32%s\", c: \"f32[9]\"):\n    return (%s,)\n",
            cases[i][0], cases[i][1], cases[i][2]);
        run(FXCC_DEVICE_CPU, FXCC_TF32_NONE, text, expected);
        run(FXCC_DEVICE_CUDA, FXCC_TF32_NONE, text, got);
        for (int at = 0; at < ROOM; at++)
            assert_true(got[at] == expected[at]);
    }
}

static bool rounds_factors(fxcc_tf32 tf32, const char *call) {
    char text[256];
    _Alignas(16) float got[ROOM] = {0}, exact[ROOM] = {0};
    (void)snprintf(
        text, sizeof text,
        "def forward(a: \"f32[2, 4, 3, 3][36, 1, 12, 4]\", b: \"f32[32, 4]\", c: \"f32[3]\"):\n"
        "    return (%s,)\n",
        call);
    run(FXCC_DEVICE_CPU, tf32, text, exact);
    run(FXCC_DEVICE_CUDA, tf32, text, got);
    bool differs = false;
    for (int at = 0; at < ROOM; at++)
        differs |= got[at] != exact[at];
    return differs;
}

// A convolution over single pixels runs as a product, but goes by the convolutions' choice.
static void tf32_is_used_only_where_it_is_allowed(void **state) {
    for (fxcc_tf32 tf32 = FXCC_TF32_NONE; tf32 <= FXCC_TF32_CONVOLUTIONS; tf32++) {
        assert_int_equal(
            rounds_factors(tf32, "linear(permute(a, [0, 2, 3, 1]), slice(b, 0, 0, 12))"),
            tf32 == FXCC_TF32_ALL || tf32 == FXCC_TF32_PRODUCTS);
        assert_int_equal(rounds_factors(tf32, "conv2d(a, view(slice(b, 0, 0, 12), [12, 4, 1, 1]))"),
                         tf32 == FXCC_TF32_ALL || tf32 == FXCC_TF32_CONVOLUTIONS);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_layout_reaches_the_library_as_it_is),
                                       cmocka_unit_test(tf32_is_used_only_where_it_is_allowed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
