// Finding and calling NVRTC, and what is said where it or the driver is missing.
#include "runtime/jit/nvrtc.h"
#include "fxcc.h"
#include "runtime/jit/toolkit.h"
#include "tests/cuda/folder.h"

#include <dlfcn.h>

static const char fused[] =
    "extern \"C\" __global__ void k(float *x) { x[0] = x[1] * x[2] + x[3]; }";

static void nothing_is_contracted_unasked(Context *cx) {
    Image ptx = nvrtc_compile(cx, fused, 80, true);
    assert_int_equal(ptx.length, strlen(ptx.data));
    assert_contains(ptx.data, ".target sm_80");
    assert_contains(ptx.data, "mul.rn.f32");
    assert_null(strstr(ptx.data, "fma.rn"));
}

static void registers_and_spills_are_counted(Context *cx) {
    Image lean = nvrtc_compile(cx, fused, 90, false);
    assert_memory_equal(lean.data, "\177ELF", 4);
    assert_in_range(lean.registers, 4, 31);
    assert_int_equal(lean.spill_bytes, 0);
    Image crowded = nvrtc_compile(cx,
                                  "extern \"C\" __global__ void __launch_bounds__(1024, 2)\n"
                                  "k(volatile float *x) {\n"
                                  "    float held[48];\n"
                                  "    for (int i = 0; i < 48; i++) held[i] = x[i];\n"
                                  "    for (int i = 0; i < 48; i++) x[i] = held[47 - i];\n"
                                  "}",
                                  90, false);
    assert_int_equal(crowded.registers, 32);
    assert_true(crowded.spill_bytes > 0);
}

static void compile_nonsense(Context *cx, void *arch) {
    nvrtc_compile(cx, "int x = undeclared;", *(int *)arch, false);
}

static void refusals_carry_the_log(Context *cx) {
    assert_contains(failure_of(cx, compile_nonsense, &(int){90}), "\"undeclared\" is undefined");
    assert_contains(failure_of(cx, compile_nonsense, &(int){990}), "cannot compile for sm_990");
}

static void an_unknown_architecture_gets_the_nearest_that_runs_on_it(Context *cx) {
    assert_contains(nvrtc_compile(cx, fused, 91, true).data, ".target sm_90");
    Image nearest = nvrtc_compile(cx, fused, 85, false),
          known = nvrtc_compile(cx, fused, 80, false);
    assert_int_equal(nearest.length, known.length);
    assert_memory_equal(nearest.data, known.data, known.length);
    assert_contains(nvrtc_compile(cx, fused, 87, true).data, ".target sm_87");
}

static const ToolkitLibrary invented = {"Invented",
                                        "FXCC_INVENTED",
                                        {{13, "libinvented.so.13", "nvidia-invented"},
                                         {12, "libinvented.so.12", "nvidia-invented-cu12"}}};

static void find_invented(Context *cx, void *data) {
    toolkit_load(cx, &invented, toolkit_find(cx, &invented));
}

static void each_place_outranks_the_one_before(Context *cx) {
    static const struct {
        const char *variable, *root, *file;
    } places[] = {
        {"VIRTUAL_ENV", "old", "lib/python3.9/site-packages/nvidia/invented/lib/libinvented.so.12"},
        {"VIRTUAL_ENV", "[new]", "lib/python3.12/site-packages/nvidia/cu13/lib/libinvented.so.13"},
        {"CUDA_HOME", "toolkit", "lib64/libinvented.so.13"},
        {"LD_LIBRARY_PATH", "path", "libinvented.so.12"},
        {"FXCC_INVENTED", "chosen", "libinvented.so.13"},
    };
    assert_contains(failure_of(cx, find_invented, NULL), "run 'pip install nvidia-invented");
    for (int i = 0; i < COUNT_OF(places); i++) {
        const char *path = install(cx, format(cx, "%s/%s", places[i].root, places[i].file));
        setenv(places[i].variable, format(cx, "%s/%s", getenv("TEST_FOLDER"), places[i].root), 1);
        assert_string_equal(toolkit_find(cx, &invented), path);
    }
    assert_contains(failure_of(cx, find_invented, NULL), "Invented could not be loaded");
    setenv("FXCC_INVENTED", getenv("TEST_FOLDER"), 1);
    assert_contains(failure_of(cx, find_invented, NULL), "where FXCC_INVENTED points");
}

static void a_missing_driver_is_named(Context *cx) {
    if (dlopen("libcuda.so.1", RTLD_LAZY)) {
        print_message("# skipped: this machine has a driver\n");
        skip();
    }
    fxcc_device *device;
    fxcc_error *error;
    assert_int_equal(fxcc_device_open(&device, FXCC_DEVICE_CUDA, NULL, &error),
                     FXCC_ERROR_UNAVAILABLE);
    assert_contains(fxcc_error_message(error), "the NVIDIA driver was not found");
    fxcc_error_free(error);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(nothing_is_contracted_unasked),
        CONTEXT_TEST(registers_and_spills_are_counted),
        CONTEXT_TEST(refusals_carry_the_log),
        CONTEXT_TEST(an_unknown_architecture_gets_the_nearest_that_runs_on_it),
        CONTEXT_TEST(a_missing_driver_is_named),
        CACHE_TEST(each_place_outranks_the_one_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
