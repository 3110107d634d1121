// Holds fxcc's own declarations of the driver against NVIDIA's header, where there is one.
#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

#include "runtime/cuda/driver.h"
#include "tests/unit/unit.h"

#ifdef CUDA_VERSION

#define NAME_OF(symbol) #symbol

static void calls_match_the_header(void **state) {
    // The header renames a call whose first version is obsolete. The first cuEventElapsedTime is
    // the one exception: its successor is the same call, but needs a driver for CUDA 12.8.
#undef cuEventElapsedTime
    extern CUresult cuEventElapsedTime(float *, CUevent, CUevent);
#define CALL(member, symbol, parameters)                                                           \
    assert_true(                                                                                   \
        __builtin_types_compatible_p(__typeof__(&(symbol)), __typeof__((Driver){0}.member)));      \
    assert_string_equal(NAME_OF(symbol), #symbol);
#include "runtime/cuda/driver.def"
}

#define assert_same_member(ours, theirs, member, their_member)                                     \
    assert_int_equal(offsetof(ours, member), offsetof(theirs, their_member))

static void layouts_match_the_header(void **state) {
    assert_int_equal(sizeof(LaunchConfig), sizeof(CUlaunchConfig));
    assert_same_member(LaunchConfig, CUlaunchConfig, grid, gridDimX);
    assert_same_member(LaunchConfig, CUlaunchConfig, block, blockDimX);
    assert_same_member(LaunchConfig, CUlaunchConfig, shared_bytes, sharedMemBytes);
    assert_same_member(LaunchConfig, CUlaunchConfig, stream, hStream);
    assert_same_member(LaunchConfig, CUlaunchConfig, attributes, attrs);
    assert_same_member(LaunchConfig, CUlaunchConfig, attribute_count, numAttrs);
    assert_int_equal(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
    assert_same_member(LaunchAttribute, CUlaunchAttribute, value.flag,
                       value.programmaticStreamSerializationAllowed);
}

static void constants_match_the_header(void **state) {
    static const int pairs[][2] = {
        {DRIVER_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY},
        {DRIVER_INVALID_IMAGE, CUDA_ERROR_INVALID_IMAGE},
        {DRIVER_NO_BINARY_FOR_GPU, CUDA_ERROR_NO_BINARY_FOR_GPU},
        {GPU_MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {GPU_KILOHERTZ, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
        {GPU_MEMORY_KILOHERTZ, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
        {GPU_MEMORY_BUS_BITS, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
        {GPU_L2_BYTES, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
        {GPU_THREADS_PER_MULTIPROCESSOR, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
        {GPU_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {GPU_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {GPU_SHARED_BYTES, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
        {FUNCTION_SHARED_BYTES, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
        {FUNCTION_LARGE_CLUSTERS, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED},
        {LAUNCH_MAY_OVERLAP, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION},
        {STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING},
        {CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED},
    };
    for (int i = 0; i < COUNT_OF(pairs); i++)
        assert_int_equal(pairs[i][0], pairs[i][1]);
}

#else

static void the_header_is_missing(void **state) {
    print_message("skipped: there is no cuda.h to compare with\n");
    skip();
}

#endif

int main(void) {
    const struct CMUnitTest tests[] = {
#ifdef CUDA_VERSION
        cmocka_unit_test(calls_match_the_header),
        cmocka_unit_test(layouts_match_the_header),
        cmocka_unit_test(constants_match_the_header),
#else
        cmocka_unit_test(the_header_is_missing),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
