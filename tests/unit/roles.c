// Donated and constant inputs, reuse and loans, on the emulator, whose memory the test can see.
#include "tests/unit/unit.h"

#include <fxcc.h>
#include <stdio.h>

enum { ROWS = 16, WIDTH = 16, COUNT = ROWS * WIDTH };

// With a `w` that is a times the identity, it gives -2 * a * x.
static const char scaled[] = "def forward(x: \"f32[16, 16]\", w: \"f32[16, 16]\"):\n"
                             "    return (mm(neg(x), mul(w, 2)),)\n";

typedef struct {
    fxcc_device *device;
    fxcc_program *program;
    fxcc_instance *instance;
    _Alignas(16) float x[COUNT], w[COUNT], out[COUNT];
} Rig;

static void fill(Rig *rig, float *w, float diagonal) {
    for (int i = 0; i < COUNT; i++) {
        rig->x[i] = (float)i + 1;
        w[i] = i / WIDTH == i % WIDTH ? diagonal : 0;
    }
}

static fxcc_status start(Rig *rig, const char *text, const char *donated, const char *constant) {
    fxcc_program_options options = {sizeof options, .donated = donated, .constant = constant};
    *rig = (Rig){0};
    fill(rig, rig->w, 1);
    assert_int_equal(fxcc_device_open(&rig->device, FXCC_DEVICE_EMU, NULL, NULL), FXCC_OK);
    fxcc_status status = fxcc_program_create(&rig->program, text, strlen(text), &options, NULL);
    if (status != FXCC_OK)
        return status;
    assert_int_equal(fxcc_instance_create(&rig->instance, rig->program, rig->device, NULL, NULL),
                     FXCC_OK);
    return fxcc_instance_prepare(rig->instance, NULL, NULL);
}

static void finish(Rig *rig) {
    fxcc_instance_destroy(rig->instance);
    fxcc_program_destroy(rig->program);
    fxcc_device_close(rig->device);
}

static fxcc_status launch(Rig *rig, float *w) {
    fxcc_launch options = {sizeof options, (void *[]){rig->x, w}, 2, (void *[]){rig->out}, 1};
    return fxcc_instance_launch(rig->instance, &options, NULL);
}

static void expect_factor(Rig *rig, float *w, float factor) {
    assert_int_equal(launch(rig, w), FXCC_OK);
    for (int i = 0; i < COUNT; i++)
        assert_true(rig->out[i] == factor * ((float)i + 1));
}

static void a_donated_input_replaces_workspace(void **state) {
    Rig rig;
    assert_int_equal(start(&rig, scaled, NULL, NULL), FXCC_OK);
    assert_int_equal(fxcc_instance_workspace_bytes(rig.instance), 2 * sizeof rig.x);
    expect_factor(&rig, rig.w, -2);
    assert_true(rig.x[0] == 1);
    finish(&rig);

    assert_int_equal(start(&rig, scaled, "x", NULL), FXCC_OK);
    assert_int_equal(fxcc_instance_workspace_bytes(rig.instance), sizeof rig.x);
    assert_int_equal(launch(&rig, rig.x), FXCC_ERROR_ARGUMENT);
    expect_factor(&rig, rig.w, -2);
    assert_true(rig.x[0] == -1 && rig.w[0] == 1);
    finish(&rig);
}

static void a_donated_input_that_is_still_needed_stays(void **state) {
    static const char *const results[] = {
        "add(mm(neg(x), w), mul(x, 3))",          // read later
        "flip(mm(mul(flip(x, [0]), 2), w), [0])", // read at other points
    };
    for (int i = 0; i < COUNT_OF(results); i++) {
        char text[256];
        (void)snprintf(text, sizeof text,
                       "def forward(x: \"f32[16, 16]\", w: \"f32[16, 16]\"):\n    return (%s,)\n",
                       results[i]);
        Rig rig;
        assert_int_equal(start(&rig, text, "0-1", NULL), FXCC_OK);
        expect_factor(&rig, rig.w, 2);
        finish(&rig);
    }
}

static void a_temporary_is_reused_in_place(void **state) {
    Rig rig;
    assert_int_equal(start(&rig,
                           "def forward(x: \"f32[16, 16]\", w: \"f32[16, 16]\"):\n"
                           "    return (mm(mul(mm(x, w), 3), w),)\n",
                           NULL, NULL),
                     FXCC_OK);
    assert_int_equal(fxcc_instance_workspace_bytes(rig.instance), sizeof rig.x);
    expect_factor(&rig, rig.w, 3);
    finish(&rig);
}

static void constants_are_computed_once_for_an_address(void **state) {
    Rig rig;
    _Alignas(16) float other[COUNT];
    assert_int_equal(start(&rig, scaled, NULL, "w"), FXCC_OK);
    assert_int_equal(fxcc_instance_workspace_bytes(rig.instance), sizeof rig.x);
    expect_factor(&rig, rig.w, -2);
    // Breaking the promise shows that the weight is not read again.
    fill(&rig, rig.w, 5);
    expect_factor(&rig, rig.w, -2);
    fill(&rig, other, 7);
    expect_factor(&rig, other, -14);
    finish(&rig);
}

static void wrong_marks_are_refused(void **state) {
    static const char mutating[] = "def forward(x: \"f32[16, 16]\"):\n    return (neg_(x),)\n";
    static const char *const cases[][3] = {{scaled, "y", NULL},   {scaled, "2", NULL},
                                           {scaled, NULL, "1-0"}, {scaled, NULL, "-1"},
                                           {scaled, "x", "0"},    {mutating, NULL, "x"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Rig rig;
        assert_int_equal(start(&rig, cases[i][0], cases[i][1], cases[i][2]), FXCC_ERROR_ARGUMENT);
        finish(&rig);
    }
}

typedef struct {
    Rig *rig;
    _Alignas(16) float blocks[2][COUNT];
    int lent, most;
    char log[32];
} Pool;

static void record(Pool *pool, char event) {
    pool->log[strlen(pool->log)] = event;
}

static void *lend(void *data, int output, size_t bytes) {
    Pool *pool = data;
    assert_int_equal(bytes, sizeof pool->rig->out);
    record(pool, output < 0 ? 'T' : 'O');
    return output >= 0               ? pool->rig->out
           : pool->lent < pool->most ? pool->blocks[pool->lent++]
                                     : NULL;
}

// What is released is spoilt at once.
static void release(void *data, int input, void *memory) {
    record(data, "txw"[input + 1]);
    memset(memory, 0xFF, COUNT * sizeof(float));
}

static void a_lender_is_asked_late_and_repaid_early(void **state) {
    Rig rig;
    assert_int_equal(start(&rig, scaled, NULL, NULL), FXCC_OK);
    fxcc_instance_destroy(rig.instance);
    fxcc_instance_options options = {sizeof options, .least_loan = sizeof rig.x};
    assert_int_equal(fxcc_instance_create(&rig.instance, rig.program, rig.device, &options, NULL),
                     FXCC_OK);
    assert_int_equal(fxcc_instance_prepare(rig.instance, NULL, NULL), FXCC_OK);
    assert_int_equal(fxcc_instance_workspace_bytes(rig.instance), 0);
    assert_int_equal(launch(&rig, rig.w), FXCC_ERROR_ARGUMENT);

    Pool pool = {&rig, .most = 1};
    fxcc_launch lent = {sizeof lent, (void *[]){rig.x, rig.w},
                        2,           (void *[]){NULL},
                        1,           .lender = &(fxcc_lender){lend, release, &pool}};
    assert_int_equal(fxcc_instance_launch(rig.instance, &lent, NULL), FXCC_ERROR_MEMORY);
    pool = (Pool){&rig, .most = 2};
    assert_int_equal(fxcc_instance_launch(rig.instance, &lent, NULL), FXCC_OK);
    assert_string_equal(pool.log, "TTxwOtt");
    for (int i = 0; i < COUNT; i++)
        assert_true(rig.out[i] == -2 * ((float)i + 1));
    finish(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_donated_input_replaces_workspace),
        cmocka_unit_test(a_donated_input_that_is_still_needed_stays),
        cmocka_unit_test(a_temporary_is_reused_in_place),
        cmocka_unit_test(constants_are_computed_once_for_an_address),
        cmocka_unit_test(wrong_marks_are_refused),
        cmocka_unit_test(a_lender_is_asked_late_and_repaid_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
