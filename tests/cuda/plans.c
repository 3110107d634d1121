// cuDNN's plans and their disk cache, through a mock driver and a mock cuDNN.
#include "tests/cuda/gpu_host.h"

#include <dlfcn.h>

// Its backward pass has every optional part.
static const char training[] =
    "def forward(q: 'f16[1, 4, 20, 8]', k: 'f16[1, 2, 20, 8]', b: 'f16[1, 4, 20, 20]'):\n"
    "    y = _scaled_dot_product_efficient_attention(q, k, k, b, True, %s, True)\n"
    "    g = _scaled_dot_product_efficient_attention_backward(\n"
    "        q, q, k, k, b, y[0], y[1], y[2], y[3], %s, [True, True, True, True], True)\n"
    "    return (g[0], g[1], g[2], g[3])\n";

// How many plans cuDNN compiles for one launch on a new device.
static int compilations(Context *cx, const char *dropout) {
    void *library = dlopen(getenv("FXCC_CUDNN"), RTLD_NOW | RTLD_NODELETE);
    assert_non_null(library);
    const int *count = dlsym(library, "mock_compilations"), before = *count;
    fxcc_instance *instance =
        instance_of(program_of(format(cx, training, dropout, dropout), (fxcc_program_options){0}),
                    FXCC_DEVICE_CUDA);
    fxcc_launch launch = launch_of(cx, 3, 4, 0);
    fxcc_error *error = NULL;
    if (fxcc_instance_run(instance, NULL, &launch, &error))
        fail_msg("%s", fxcc_error_message(error));
    fxcc_instance_destroy(instance);
    assert_int_equal(*(const int *)dlsym(library, "mock_descriptors"), 0);
    return *count - before;
}

static void a_plan_is_compiled_once_for_each_call_and_version(Context *cx) {
    setenv("MOCK_CUDNN_ACCEPTS", "1", 1);
    setenv("MOCK_CUDNN_CUDA", "13000", 1);
    setenv("MOCK_CUDNN_VERSION", "91400", 1);
    assert_int_equal(compilations(cx, "0.1"), 2);
    assert_int_equal(compilations(cx, "0.1"), 0);
    assert_int_equal(compilations(cx, "0.2"), 2);
    setenv("MOCK_CUDNN_VERSION", "91900", 1);
    assert_int_equal(compilations(cx, "0.1"), 2);
    assert_int_equal(compilations(cx, "0.1"), 0);
    setenv("MOCK_CUDNN_FORGETS", "1", 1);
    assert_int_equal(compilations(cx, "0.1"), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {GPU_TEST(a_plan_is_compiled_once_for_each_call_and_version)};
    return cmocka_run_group_tests(tests, make_cache_folder, remove_cache_folder);
}
