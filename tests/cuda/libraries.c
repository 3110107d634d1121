// Holds fxcc's own declarations of cuBLASLt and cuDNN against NVIDIA's headers, where there are
// any.
#include "tests/unit/unit.h"

#if __has_include(<cublasLt.h>) && __has_include(<cudnn.h>) && __has_include(<cuda_runtime.h>)
#include <cublasLt.h>
#include <cudnn.h>

#include "runtime/library/cublas.h"

// An integer, a pointer or a struct, of some size. An enum counts as an integer.
#define PASSED_AS(type) ((size_t)1000 * __builtin_classify_type((type){0}) + sizeof(type))

#define CHECK_TYPE(name, ours)                                                                     \
    assert_true(PASSED_AS(name) == PASSED_AS(ours) && _Alignof(name) == _Alignof(ours));
#define CHECK_CALL(result, name, parameters)                                                       \
    assert_true(__builtin_types_compatible_p(__typeof__(name), result parameters));

static void cublas_matches_its_header(void **state) {
#define TYPE CHECK_TYPE
#define CALL CHECK_CALL
#define CONSTANT(name, value) assert_int_equal(name, value);
#include "runtime/library/cublas.def"
#define CHECK_MEMBER(member)                                                                       \
    assert_int_equal(offsetof(HeuristicResult, member),                                            \
                     offsetof(cublasLtMatmulHeuristicResult_t, member))
    CHECK_MEMBER(algo);
    CHECK_MEMBER(workspaceSize);
    CHECK_MEMBER(state);
    CHECK_MEMBER(wavesCount);
}

static void cudnn_matches_its_header(void **state) {
#define TYPE CHECK_TYPE
#define CALL CHECK_CALL
#define CONSTANT(name, value) assert_int_equal(name, value);
#include "runtime/library/cudnn.def"
}

#else

static void the_headers_are_missing(void **state) {
    print_message("skipped: there are no cublasLt.h and cudnn.h to compare with\n");
    skip();
}

#endif

int main(void) {
    const struct CMUnitTest tests[] = {
#ifdef CUBLAS_VER_MAJOR
        cmocka_unit_test(cublas_matches_its_header),
        cmocka_unit_test(cudnn_matches_its_header),
#else
        cmocka_unit_test(the_headers_are_missing),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
