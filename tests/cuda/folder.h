// A temporary folder that is the kernel cache while a test runs.
#pragma once

#include "tests/unit/unit.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

static inline int remove_path(const char *path, const struct stat *status, int kind,
                              struct FTW *position) {
    return remove(path);
}

static inline int make_cache_folder(void **state) {
    char folder[] = "/tmp/fxcc-test-XXXXXX";
    return !mkdtemp(folder) || setenv("TEST_FOLDER", folder, 1) ||
           setenv("FXCC_CACHE_DIR", folder, 1) || unsetenv("FXCC_CACHE_MB");
}

static inline int remove_cache_folder(void **state) {
    const char *folder = getenv("TEST_FOLDER");
    return !folder || nftw(folder, remove_path, 8, FTW_DEPTH | FTW_PHYS);
}

#define CACHE_TEST(test)                                                                           \
    {                                                                                              \
#test, run_in_context, make_cache_folder, remove_cache_folder, &(ContextTest) {            \
            test                                                                                   \
        }                                                                                          \
    }

// Makes an empty file in the folder.
static inline const char *install(Context *cx, const char *relative) {
    char *path = format(cx, "%s/%s", getenv("TEST_FOLDER"), relative);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
        (void)mkdir(arena_string(cx, path, (size_t)(slash - path)), S_IRWXU);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_equal(fclose(file), 0);
    return path;
}

typedef VEC(const char *) PathList;

static inline PathList cache_entries(Context *cx) {
    PathList paths = {NEW(cx, const char *), .capacity = 1};
    glob_t found = {0};
    if (!glob(format(cx, "%s/kernels-*/*/*", getenv("TEST_FOLDER")), 0, NULL, &found))
        for (size_t i = 0; i < found.gl_pathc; i++)
            PUSH(cx, paths, format(cx, "%s", found.gl_pathv[i]));
    globfree(&found);
    return paths;
}
