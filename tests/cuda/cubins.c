// Batching, parallel compilation, and their use of the cache.
#include "runtime/jit/cubins.h"
#include "tests/cuda/folder.h"

#include <sys/stat.h>
#include <unistd.h>

// `padding` makes a kernel count as large, while it stays quick to compile.
static Step storing(Context *cx, int number, const char *value, int padding) {
    const char *name = format(cx, "kernel_%d", number);
    const char *body = format(cx, "(int *x) {%*s*x = %s; }\n", padding, "", value);
    return (Step){STEP_KERNEL, name,
                  .code = format(cx, "extern \"C\" __global__ void %s%s", name, body),
                  .anonymous = body};
}

static ImageList compiled(Context *cx, Step *steps, int count, int arch) {
    ImageList images = {0};
    compile_steps(cx, steps, count, arch, &images);
    return images;
}

static bool defines(Context *cx, Image image, const char *name) {
    const char *section = format(cx, ".text.%s", name);
    return memmem(image.data, image.length, section, strlen(section) + 1);
}

static void small_kernels_share_a_program_and_equal_ones_a_kernel(Context *cx) {
    Step steps[] = {storing(cx, 0, "1", 0),
                    storing(cx, 1, "2", 0),
                    {STEP_CALL, "routine"},
                    storing(cx, 3, "1", 0)};
    ImageList images = compiled(cx, steps, COUNT_OF(steps), 90);
    assert_int_equal(images.count, 1);
    assert_true(defines(cx, images.items[0], "kernel_0"));
    assert_true(defines(cx, images.items[0], "kernel_1"));
    assert_false(defines(cx, images.items[0], "kernel_3"));
    assert_null(steps[2].function);
    assert_string_equal(steps[3].function, "kernel_0");
}

static void large_kernels_get_a_program_each(Context *cx) {
    Step steps[4];
    for (int i = 0; i < COUNT_OF(steps); i++)
        steps[i] = storing(cx, i, format(cx, "%d", i), 3000 + 100 * i);
    ImageList images = compiled(cx, steps, COUNT_OF(steps), 90);
    assert_int_equal(images.count, COUNT_OF(steps));
    for (int i = 0; i < COUNT_OF(steps); i++)
        assert_true(defines(cx, images.items[steps[i].image], steps[i].name));
}

static void compile_three(Context *cx, void *steps) {
    compiled(cx, steps, 3, 90);
}

static void one_bad_kernel_fails_them_all(Context *cx) {
    Step steps[] = {storing(cx, 0, "1", 3000), storing(cx, 1, "undeclared", 3000),
                    storing(cx, 2, "2", 3000)};
    assert_contains(failure_of(cx, compile_three, steps), "\"undeclared\" is undefined");
}

static ino_t inode_of(const char *path) {
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_ino;
}

static void the_cache_serves_a_repeat_and_heals(Context *cx) {
    Step step = storing(cx, 0, "1", 0);
    Image cold = compiled(cx, &step, 1, 90).items[0];
    assert_int_equal(cache_entries(cx).count, 1);
    const char *entry = cache_entries(cx).items[0];
    ino_t written = inode_of(entry);
    Image warm = compiled(cx, &step, 1, 90).items[0];
    assert_int_equal(inode_of(entry), written);
    assert_int_equal(warm.length, cold.length);
    assert_memory_equal(warm.data, cold.data, cold.length);

    assert_int_equal(truncate(entry, 100), 0);
    Image healed = compiled(cx, &step, 1, 90).items[0];
    assert_int_not_equal(inode_of(entry), written);
    assert_memory_equal(healed.data, cold.data, cold.length);

    compiled(cx, &step, 1, 80);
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
