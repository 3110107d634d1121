// Holds fxcc's own declarations of cuBLASLt and cuDNN against NVIDIA's headers, where there are
// any.
#include "tests/unit/unit.h"

#if __has_include(<cublasLt.h>) && __has_include(<cudnn.h>) && __has_include(<cuda_runtime.h>)
#include <cublasLt.h>
#include <cudnn.h>

static void names_and_constants_match_the_headers(void **state) {
#define CALL(member, symbol, parameters) assert_true(sizeof &(symbol));
#define CONSTANT(name, theirs, value) assert_int_equal(theirs, value);
#include "runtime/library/cublas.def"
#include "runtime/library/cudnn.def"
}
#else
static void names_and_constants_match_the_headers(void **state) {
    skip();
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_and_constants_match_the_headers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
