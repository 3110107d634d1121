// A host of the mock driver that uses only the public API.
#pragma once

#include "tests/cuda/folder.h"
#include "tests/cuda/mock.h"

#include <fxcc.h>

#define assert_ok(call) assert_int_equal(call, FXCC_OK)

static inline int start_clean(void **state) {
    mock = (Mock){.free_bytes = (size_t)80 << 30};
    return unsetenv("FXCC_CACHE_MB");
}

static inline int end_clean(void **state) {
    return mock.violations || mock.live || mock.context_depth || mock.capture_mode;
}

#define GPU_TEST(test)                                                                             \
    {                                                                                              \
#test, run_in_context, start_clean, end_clean, &(ContextTest) {                            \
            test                                                                                   \
        }                                                                                          \
    }

static inline void expect_refusal(fxcc_error *error, fxcc_status status, const char *part) {
    assert_contains(fxcc_error_message(error), part);
    assert_int_equal(fxcc_error_status(error), status);
    fxcc_error_free(error);
}

static inline fxcc_program *program_of(const char *text, fxcc_program_options options) {
    fxcc_program *program;
    options.struct_size = sizeof options;
    assert_ok(fxcc_program_create(&program, text, strlen(text), &options, NULL));
    return program;
}

// The instance becomes the program's only owner.
static inline fxcc_instance *instance_of(fxcc_program *program, fxcc_device_kind kind) {
    fxcc_device *device;
    fxcc_instance *instance;
    assert_ok(fxcc_device_open(&device, kind, NULL, NULL));
    assert_ok(fxcc_instance_create(&instance, program, device, NULL, NULL));
    fxcc_device_close(device);
    fxcc_program_destroy(program);
    return instance;
}

// Frees the bytes.
static inline fxcc_instance *instance_from(fxcc_bytes bytes) {
    fxcc_program *program;
    assert_ok(fxcc_program_create(&program, bytes.data, bytes.length, NULL, NULL));
    fxcc_bytes_free(&bytes);
    return instance_of(program, FXCC_DEVICE_CUDA);
}

static inline fxcc_status prepare_at(fxcc_instance *instance, const char *name, int64_t value,
                                     fxcc_error **error) {
    return fxcc_instance_prepare(
        instance, &(fxcc_sizes){sizeof(fxcc_sizes), &(fxcc_dim){name, value}, 1}, error);
}

// The mock runs no kernels, so tensor i needs only an address: (i + 1) << 32, plus `skew`.
static inline fxcc_launch launch_of(Context *cx, int input_count, int output_count, int skew) {
    void **addresses = NEW_ARRAY(cx, void *, input_count + output_count);
    for (int i = 0; i < input_count + output_count; i++)
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        addresses[i] = (void *)((((uintptr_t)i + 1) << 32) + (unsigned)skew);
    return (fxcc_launch){sizeof(fxcc_launch), addresses, input_count, addresses + input_count,
                         output_count};
}

// The bytes are the arena's, and are not to be freed.
static inline fxcc_bytes file_bytes(Context *cx, const char *folder, const char *name) {
    enum { LARGEST = 1 << 20 };
    FILE *file = fopen(format(cx, "%s/%s", folder, name), "rb");
    assert_non_null(file);
    char *bytes = arena_alloc(cx, LARGEST, 1);
    size_t length = fread(bytes, 1, LARGEST, file);
    assert_int_equal(fclose(file), 0);
    return (fxcc_bytes){bytes, length};
}
