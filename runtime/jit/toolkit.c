// The search for a toolkit library. It looks at files and does not load them, because the kernel
// cache needs to know which NVRTC would compile, and loading NVRTC costs more than a whole warm
// start.
#include "runtime/jit/toolkit.h"

#include "runtime/cuda/driver.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const ToolkitBuild *items;
    int count;
} Builds;

static bool is_file(const char *path) {
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode);
}

// `below` is a pattern of folders under the literal `root`.
static const char *search(Context *cx, Builds builds, const char *root, const char *below) {
    Text literal = {0};
    for (const char *at = root; at && *at; at++)
        text_printf(cx, &literal, "%s%c", strchr("*?[{\\", *at) ? "\\" : "", *at);
    char path[PATH_MAX] = "";
    for (int i = 0; i < builds.count && literal.length && !*path; i++) {
        glob_t found = {0};
        if (!glob(format(cx, "%s%s/%s", literal.data, below, builds.items[i].soname), GLOB_BRACE,
                  NULL, &found) &&
            is_file(found.gl_pathv[0]))
            (void)snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
        globfree(&found);
    }
    return *path ? format(cx, "%s", path) : NULL;
}

static const char *ask_loader(Context *cx, Builds builds, int flags) {
    for (int i = 0; i < builds.count; i++) {
        void *handle = dlopen(builds.items[i].soname, RTLD_LAZY | RTLD_NODELETE | flags);
        char folder[PATH_MAX];
        if (!handle)
            continue;
        bool known = !dlinfo(handle, RTLD_DI_ORIGIN, folder);
        dlclose(handle);
        const char *path = known ? format(cx, "%s/%s", folder, builds.items[i].soname) : NULL;
        if (path && is_file(path))
            return path;
    }
    return NULL;
}

static const char *search_library_path(Context *cx, Builds builds) {
    const char *found = NULL;
    for (const char *at = secure_getenv("LD_LIBRARY_PATH"); at && *at && !found;) {
        size_t length = strcspn(at, ":");
        found = search(cx, builds, arena_string(cx, at, length), "");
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

static const char *search_installations(Context *cx, Builds builds) {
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
        found = search(cx, builds, places[i].root, places[i].below);
    return found;
}

static const char *search_everywhere(Context *cx, Builds builds, const char *chosen) {
    if (chosen)
        return is_file(chosen) ? format(cx, "%s%s", strchr(chosen, '/') ? "" : "./", chosen)
                               : search(cx, builds, chosen, "");
    // A copy that the host has loaded already costs nothing.
    const char *found = ask_loader(cx, builds, RTLD_NOLOAD);
    found = found ? found : search_library_path(cx, builds);
    found = found ? found : search_installations(cx, builds);
    return found ? found : ask_loader(cx, builds, 0);
}

// Without a driver, all of them.
static Builds suited_builds(const ToolkitLibrary *library) {
    int cuda = driver_version() / 1000;
    Builds builds = {library->builds, COUNT_OF(library->builds)};
    while (cuda && builds.count > 1 && builds.items->cuda > cuda)
        builds = (Builds){builds.items + 1, builds.count - 1};
    return builds;
}

const char *toolkit_advice(Context *cx, const ToolkitLibrary *library) {
    const ToolkitBuild *build = suited_builds(library).items;
    return format(cx, "run 'pip install %s', or set %s to the path of %s", build->wheel,
                  library->variable, build->soname);
}

const char *toolkit_find(Context *cx, const ToolkitLibrary *library) {
    const char *chosen = secure_getenv(library->variable);
    chosen = chosen && *chosen ? chosen : NULL;
    Builds suited = suited_builds(library);
    Builds newer = {library->builds, COUNT_OF(library->builds) - suited.count};
    const char *found = search_everywhere(cx, suited, chosen);
    // A newer NVRTC still compiles for other machines.
    found = found ? found : search_everywhere(cx, newer, chosen);
    if (!found && chosen)
        fail(cx, FAIL_UNAVAILABLE,
             "%s was not found at '%s', where %s points; set it to the path of %s, or unset it",
             library->title, chosen, library->variable, suited.items->soname);
    if (!found)
        fail(cx, FAIL_UNAVAILABLE, "%s was not found; install the CUDA toolkit, %s", library->title,
             toolkit_advice(cx, library));
    return found;
}

void toolkit_require_driver(Context *cx, const ToolkitLibrary *library, int cuda) {
    int most = driver_version() / 1000;
    if (most && cuda > most)
        fail(cx, FAIL_UNAVAILABLE,
             "the %s at %s is for CUDA %d, but the driver is for CUDA %d; update the driver, %s",
             library->title, toolkit_find(cx, library), cuda, most, toolkit_advice(cx, library));
}

void *toolkit_load(Context *cx, const ToolkitLibrary *library, const char *path) {
    void *handle = dlopen(path, RTLD_LAZY | RTLD_NODELETE);
    if (!handle)
        fail(cx, FAIL_UNAVAILABLE,
             "%s could not be loaded (%s); reinstall it, or set %s to another", library->title,
             dlerror(), library->variable);
    return handle;
}

const char *find_calls(void *handle, const ToolkitCall *calls, int count, void *table) {
    for (int i = 0; i < count; i++) {
        void *address = dlsym(handle, calls[i].symbol);
        if (!address)
            return calls[i].symbol;
        memcpy((char *)table + calls[i].offset, (const void *)&address, sizeof address);
    }
    return NULL;
}

void toolkit_bind(Context *cx, const ToolkitLibrary *library, const ToolkitCall *calls, int count,
                  void *table) {
    const char *path = toolkit_find(cx, library);
    // The oldest build that has this file's name.
    const ToolkitBuild *build = library->builds + COUNT_OF(library->builds) - 1;
    while (build > library->builds && !strstr(path, build->soname))
        build--;
    if (strstr(path, build->soname))
        toolkit_require_driver(cx, library, build->cuda);
    const char *missing = find_calls(toolkit_load(cx, library, path), calls, count, table);
    if (missing)
        fail(cx, FAIL_UNAVAILABLE, "the %s at %s lacks %s; update it, or set %s to another",
             library->title, path, missing, library->variable);
}
