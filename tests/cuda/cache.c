// The disk cache: it gives back what was put there, or nothing.
#include "runtime/jit/cache.h"
#include "tests/cuda/folder.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static Image image_of(Context *cx, int fill, size_t length) {
    return (Image){memset(arena_alloc(cx, length, 1), fill, length), length, 40, 8};
}

static bool is_same(Image a, Image b) {
    return a.length == b.length && !memcmp(a.data, b.data, a.length) &&
           a.registers == b.registers && a.spill_bytes == b.spill_bytes;
}

static void each_part_of_the_key_counts(Context *cx) {
    Cache cache = cache_from_environment(cx);
    Image image = image_of(cx, 'a', 100);
    cache_put(&cache, cache_key("compiler", 90, "source"), image);
    assert_true(is_same(cache_get(cx, &cache, cache_key("compiler", 90, "source")), image));
    assert_null(cache_get(cx, &cache, cache_key("another", 90, "source")).data);
    assert_null(cache_get(cx, &cache, cache_key("compiler", 80, "source")).data);
    assert_null(cache_get(cx, &cache, cache_key("compiler", 90, "another")).data);
}

static void any_damage_is_a_miss(Context *cx) {
    Cache cache = cache_from_environment(cx);
    CacheKey key = {1, 0}, other = {2, 0};
    cache_put(&cache, key, image_of(cx, 'a', 30));
    const char *path = cache_entries(cx).items[0];
    int file = open(path, O_RDWR);
    char whole[128];
    ssize_t length = read(file, whole, sizeof whole);
    assert_true(length > 30);
    for (ssize_t at = 0; at < length; at++) {
        assert_int_equal(pwrite(file, &(char){(char)(whole[at] ^ 1)}, 1, at), 1);
        assert_null(cache_get(cx, &cache, key).data);
        assert_int_equal(ftruncate(file, at), 0);
        assert_null(cache_get(cx, &cache, key).data);
        assert_int_equal(pwrite(file, whole, (size_t)length, 0), length);
        assert_non_null(cache_get(cx, &cache, key).data);
    }
    close(file);
    cache_put(&cache, other, image_of(cx, 'b', 30));
    assert_int_equal(rename(path, cache_entries(cx).items[1]), 0);
    assert_null(cache_get(cx, &cache, other).data);
}

static void it_is_private(Context *cx) {
    Cache cache = cache_from_environment(cx);
    CacheKey key = {1, 0};
    struct stat status;
    cache_put(&cache, key, image_of(cx, 'a', 30));
    assert_int_equal(stat(cache.folder, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    assert_int_equal(chmod(cache.folder, 0777), 0);
    assert_null(cache_get(cx, &cache, key).data);
    cache_put(&cache, (CacheKey){2, 0}, image_of(cx, 'a', 30));
    assert_int_equal(cache_entries(cx).count, 1);
}

static void a_folder_that_cannot_be_made_is_a_miss(Context *cx) {
    const char *file = format(cx, "%s/file", getenv("TEST_FOLDER"));
    close(creat(file, 0600));
    setenv("FXCC_CACHE_DIR", file, 1);
    Cache cache = cache_from_environment(cx);
    cache_put(&cache, (CacheKey){1, 0}, image_of(cx, 'a', 30));
    assert_null(cache_get(cx, &cache, (CacheKey){1, 0}).data);
}

static void the_least_recently_used_entry_goes(Context *cx) {
    setenv("FXCC_CACHE_MB", "1", 1);
    Cache cache = cache_from_environment(cx);
    Image third_of_a_shard = image_of(cx, 'a', 20 << 10);
    for (uint64_t i = 0; i < 3; i++)
        cache_put(&cache, (CacheKey){i, 0}, third_of_a_shard);
    for (int i = 0; i < 3; i++)
        assert_int_equal(
            utimensat(AT_FDCWD, cache_entries(cx).items[i], (struct timespec[]){{i}, {i}}, 0), 0);
    assert_non_null(cache_get(cx, &cache, (CacheKey){0, 0}).data);
    cache_put(&cache, (CacheKey){3, 0}, third_of_a_shard);
    for (uint64_t i = 0; i < 4; i++)
        assert_int_equal(!cache_get(cx, &cache, (CacheKey){i, 0}).data, i == 1);
    cache_put(&cache, (CacheKey){4, 0}, image_of(cx, 'a', 1 << 20));
    assert_int_equal(cache_entries(cx).count, 3);
}

static void read_settings(Context *cx, void *data) {
    cache_from_environment(cx);
}

static void the_environment_places_and_sizes_it(Context *cx) {
    unsetenv("FXCC_CACHE_DIR");
    setenv("XDG_CACHE_HOME", "/caches", 1);
    assert_contains(cache_from_environment(cx).folder, "/caches/fxcc/kernels-");
    unsetenv("XDG_CACHE_HOME");
    setenv("HOME", "/home/someone", 1);
    assert_contains(cache_from_environment(cx).folder, "/home/someone/.cache/fxcc/kernels-");
    setenv("FXCC_CACHE_MB", "0", 1);
    assert_int_equal(cache_from_environment(cx).capacity, 0);
    setenv("FXCC_CACHE_MB", "1G", 1);
    assert_contains(failure_of(cx, read_settings, NULL), "FXCC_CACHE_MB is '1G'");
}

enum { KEYS = 4, PROCESSES = 16 };

static _Noreturn void contend(Context *cx, const Cache *cache, const Image *images, int rounds) {
    for (int i = 0; i < rounds; i++) {
        CacheKey key = {(uint64_t)i % KEYS, 0};
        Image found = cache_get(cx, cache, key);
        if (found.data && !is_same(found, images[key.high]))
            _exit(1);
        cache_put(cache, key, images[key.high]);
    }
    _exit(0);
}

static void processes_share_it_while_some_are_killed(Context *cx) {
    setenv("FXCC_CACHE_MB", "1", 1);
    Cache cache = cache_from_environment(cx);
    Image images[KEYS];
    for (int i = 0; i < KEYS; i++)
        images[i] = image_of(cx, 'a' + i, (size_t)(16 + i) << 10);
    pid_t children[PROCESSES];
    for (int i = 0; i < PROCESSES; i++) {
        children[i] = fork();
        assert_true(children[i] >= 0);
        if (!children[i])
            contend(cx, &cache, images, i % 2 ? 2000 : 100);
    }
    for (int i = 0; i < PROCESSES; i++) {
        int status;
        if (i % 2)
            kill(children[i], SIGKILL);
        assert_int_equal(waitpid(children[i], &status, 0), children[i]);
        assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    }
    cache_put(&cache, (CacheKey){0, 0}, images[0]);
    assert_true(is_same(cache_get(cx, &cache, (CacheKey){0, 0}), images[0]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CACHE_TEST(each_part_of_the_key_counts),
        CACHE_TEST(any_damage_is_a_miss),
        CACHE_TEST(it_is_private),
        CACHE_TEST(a_folder_that_cannot_be_made_is_a_miss),
        CACHE_TEST(the_least_recently_used_entry_goes),
        CACHE_TEST(the_environment_places_and_sizes_it),
        CACHE_TEST(processes_share_it_while_some_are_killed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
