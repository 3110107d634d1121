// Batching, parallel compilation, and their use of the cache.
#include "runtime/jit/cubins.h"
#include "tests/cuda/folder.h"

#include <sys/stat.h>
#include <unistd.h>

// `padding` makes a kernel count as large, while it stays quick to compile.
static Launch storing(Context *cx, int number, const char *value, int padding) {
    const char *name = format(cx, "kernel_%d", number);
    const char *body = format(cx, "(int *x) {%*s*x = %s; }\n", padding, "", value);
    return (Launch){name, .code = format(cx, "extern \"C\" __global__ void %s%s", name, body),
                    .anonymous = body};
}

static bool defines(Context *cx, Image image, const char *name) {
    const char *section = format(cx, ".text.%s", name);
    return memmem(image.data, image.length, section, strlen(section) + 1);
}

static void small_kernels_share_a_program_and_equal_ones_a_kernel(Context *cx) {
    Launch launches[] = {storing(cx, 0, "1", 0),
                         storing(cx, 1, "2", 0),
                         {.name = "routine"},
                         storing(cx, 3, "1", 0)};
    Cubins cubins = compile_launches(cx, launches, COUNT_OF(launches), 90);
    assert_int_equal(cubins.images.count, 1);
    assert_true(defines(cx, cubins.images.items[0], "kernel_0"));
    assert_true(defines(cx, cubins.images.items[0], "kernel_1"));
    assert_false(defines(cx, cubins.images.items[0], "kernel_3"));
    assert_null(cubins.entries[2].name);
    assert_string_equal(cubins.entries[3].name, "kernel_0");
}

static void large_kernels_get_a_program_each(Context *cx) {
    Launch launches[4];
    for (int i = 0; i < COUNT_OF(launches); i++)
        launches[i] = storing(cx, i, format(cx, "%d", i), 3000 + 100 * i);
    Cubins cubins = compile_launches(cx, launches, COUNT_OF(launches), 90);
    assert_int_equal(cubins.images.count, COUNT_OF(launches));
    for (int i = 0; i < COUNT_OF(launches); i++)
        assert_true(defines(cx, cubins.images.items[cubins.entries[i].image], launches[i].name));
}

static void compile_three(Context *cx, void *launches) {
    compile_launches(cx, launches, 3, 90);
}

static void one_bad_kernel_fails_them_all(Context *cx) {
    Launch launches[] = {storing(cx, 0, "1", 3000), storing(cx, 1, "undeclared", 3000),
                         storing(cx, 2, "2", 3000)};
    assert_contains(failure_of(cx, compile_three, launches), "\"undeclared\" is undefined");
}

static ino_t inode_of(const char *path) {
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_ino;
}

static void the_cache_serves_a_repeat_and_heals(Context *cx) {
    Launch launch = storing(cx, 0, "1", 0);
    Image cold = compile_launches(cx, &launch, 1, 90).images.items[0];
    assert_int_equal(cache_entries(cx).count, 1);
    const char *entry = cache_entries(cx).items[0];
    ino_t written = inode_of(entry);
    Image warm = compile_launches(cx, &launch, 1, 90).images.items[0];
    assert_int_equal(inode_of(entry), written);
    assert_int_equal(warm.length, cold.length);
    assert_memory_equal(warm.data, cold.data, cold.length);

    assert_int_equal(truncate(entry, 100), 0);
    Image healed = compile_launches(cx, &launch, 1, 90).images.items[0];
    assert_int_not_equal(inode_of(entry), written);
    assert_memory_equal(healed.data, cold.data, cold.length);

    compile_launches(cx, &launch, 1, 80);
    assert_int_equal(cache_entries(cx).count, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CACHE_TEST(small_kernels_share_a_program_and_equal_ones_a_kernel),
        CACHE_TEST(large_kernels_get_a_program_each),
        CACHE_TEST(one_bad_kernel_fails_them_all),
        CACHE_TEST(the_cache_serves_a_repeat_and_heals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
