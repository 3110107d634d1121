// The search for a toolkit library. It looks at files and does not load them, because the kernel
// cache needs to know which NVRTC would compile, and loading NVRTC costs more than a whole warm
// start.
#include "runtime/toolkit.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool is_file(const char *path) {
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode);
}

// `below` is a pattern of folders under the literal `root`.
static const char *search(Context *cx, const ToolkitLibrary *library, const char *root,
                          const char *below) {
    Text literal = {0};
    for (const char *at = root; at && *at; at++)
        text_printf(cx, &literal, "%s%c", strchr("*?[{\\", *at) ? "\\" : "", *at);
    char path[PATH_MAX] = "";
    for (int i = 0; i < COUNT_OF(library->sonames) && literal.length && !*path; i++) {
        if (!library->sonames[i])
            continue;
        glob_t found = {0};
        if (!glob(format(cx, "%s%s/%s", literal.data, below, library->sonames[i]), GLOB_BRACE, NULL,
                  &found) &&
            is_file(found.gl_pathv[0]))
            (void)snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
        globfree(&found);
    }
    return *path ? format(cx, "%s", path) : NULL;
}

static const char *ask_loader(Context *cx, const ToolkitLibrary *library, int flags) {
    for (int i = 0; i < COUNT_OF(library->sonames) && library->sonames[i]; i++) {
        void *handle = dlopen(library->sonames[i], RTLD_LAZY | RTLD_NODELETE | flags);
        char folder[PATH_MAX];
        if (!handle)
            continue;
        bool known = !dlinfo(handle, RTLD_DI_ORIGIN, folder);
        dlclose(handle);
        const char *path = known ? format(cx, "%s/%s", folder, library->sonames[i]) : NULL;
        if (path && is_file(path))
            return path;
    }
    return NULL;
}

static const char *search_library_path(Context *cx, const ToolkitLibrary *library) {
    const char *found = NULL;
    for (const char *at = secure_getenv("LD_LIBRARY_PATH"); at && *at && !found;) {
        size_t length = strcspn(at, ":");
        found = search(cx, library, arena_string(cx, at, length), "");
        at += length + (at[length] == ':');
    }
    return found;
}

// The folder of the shared library, Python module or executable that holds this code.
static const char *own_folder(Context *cx) {
    static const char anchor = 0;
    Dl_info info;
    struct link_map *map = NULL;
    char path[PATH_MAX];
    if (!dladdr1(&anchor, &info, (void **)&map, RTLD_DL_LINKMAP) ||
        !realpath(*map->l_name ? map->l_name : "/proc/self/exe", path))
        return NULL;
    return arena_string(cx, path, (size_t)(strrchr(path, '/') - path));
}

#define TOOLKIT "/{lib64,lib}"
#define WHEELS "/nvidia/*/lib"
#define PYTHON "/lib/python3*/{site,dist}-packages" WHEELS

static const char *search_installations(Context *cx, const ToolkitLibrary *library) {
    const char *own = own_folder(cx);
    const struct {
        const char *root, *below;
    } places[] = {
        {secure_getenv("CUDA_HOME"), TOOLKIT},
        {secure_getenv("CUDA_PATH"), TOOLKIT},
        {"/usr/local/cuda", TOOLKIT},
        {own, "/.." WHEELS},
        {own, "/.." PYTHON},
        {secure_getenv("VIRTUAL_ENV"), PYTHON},
        {secure_getenv("CONDA_PREFIX"), "{/lib," PYTHON "}"},
        {FXCC_CUDA_LIBDIR, ""},
        {secure_getenv("HOME"), "/.local" PYTHON},
        {"/usr/local", PYTHON},
    };
    const char *found = NULL;
    for (int i = 0; i < COUNT_OF(places) && !found; i++)
        found = search(cx, library, places[i].root, places[i].below);
    return found;
}

const char *toolkit_find(Context *cx, const ToolkitLibrary *library) {
    const char *chosen = secure_getenv(library->variable), *found = NULL;
    if (chosen && *chosen) {
        found = is_file(chosen) ? format(cx, "%s%s", strchr(chosen, '/') ? "" : "./", chosen)
                                : search(cx, library, chosen, "");
        if (!found)
            fail(cx, FAIL_UNAVAILABLE,
                 "%s was not found at '%s', where %s points; set it to the path of %s, or unset it",
                 library->title, chosen, library->variable, library->sonames[0]);
        return found;
    }
    // A copy that the host has loaded already costs nothing and suits the host's driver.
    found = ask_loader(cx, library, RTLD_NOLOAD);
    found = found ? found : search_library_path(cx, library);
    found = found ? found : search_installations(cx, library);
    found = found ? found : ask_loader(cx, library, 0);
    if (!found)
        fail(cx, FAIL_UNAVAILABLE,
             "%s (%s) was not found; install the CUDA toolkit, run 'pip install %s', or set %s to "
             "the library's path",
             library->title, library->sonames[0], library->wheel, library->variable);
    return found;
}

void *toolkit_load(Context *cx, const ToolkitLibrary *library, const char *path) {
    void *handle = dlopen(path, RTLD_LAZY | RTLD_NODELETE);
    if (!handle)
        fail(cx, FAIL_UNAVAILABLE,
             "%s could not be loaded (%s); reinstall it, or set %s to another", library->title,
             dlerror(), library->variable);
    return handle;
}

void toolkit_bind(Context *cx, const ToolkitLibrary *library, const ToolkitCall *calls, int count,
                  void *table) {
    const char *path = toolkit_find(cx, library);
    void *handle = toolkit_load(cx, library, path);
    for (int i = 0; i < count; i++) {
        void *address = dlsym(handle, calls[i].symbol);
        if (!address)
            fail(cx, FAIL_UNAVAILABLE, "the %s at %s lacks %s; update it, or set %s to another",
                 library->title, path, calls[i].symbol, library->variable);
        memcpy((char *)table + calls[i].offset, (const void *)&address, sizeof address);
    }
}
