// Compiles CUDA C through NVRTC, whose few entry points are declared here so that fxcc builds
// without the toolkit's headers.
#include "runtime/jit/nvrtc.h"

#include "runtime/cuda/driver.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const ToolkitLibrary nvrtc_library = {"NVRTC",
                                      "FXCC_NVRTC",
                                      {{13, "libnvrtc.so.13", "nvidia-cuda-nvrtc"},
                                       {12, "libnvrtc.so.12", "nvidia-cuda-nvrtc-cu12"}}};

static const struct {
    const char *text;
    int since; // 100 * major + minor
} options[] = {
    {"--std=c++17", 0},        {"--fmad=false", 0}, // the emitter contracts where that is allowed
    {"--ptxas-options=-v", 0}, {"--minimal", 1204}, {"--no-cache", 1209},
};

enum { NVRTC_OUT_OF_MEMORY = 1, NVRTC_INVALID_OPTION = 5, NVRTC_NO_BUILTINS = 7 };

typedef struct {
    int (*size)(void *program, size_t *bytes);
    int (*get)(void *program, char *to);
} Product;

typedef struct {
    const char *path;
    int major, minor;
    int (*version)(int *major, int *minor);
    int (*arch_count)(int *count);
    int (*archs)(int *archs);
    const char *(*describe)(int result);
    int (*create)(void **program, const char *source, const char *name, int header_count,
                  const char *const *headers, const char *const *header_names);
    int (*compile)(void *program, int option_count, const char *const *options);
    int (*destroy)(void **program);
    Product log, ptx, cubin;
} Nvrtc;

static const ToolkitCall entry_points[] = {
    {"nvrtcVersion", offsetof(Nvrtc, version)},
    {"nvrtcGetNumSupportedArchs", offsetof(Nvrtc, arch_count)},
    {"nvrtcGetSupportedArchs", offsetof(Nvrtc, archs)},
    {"nvrtcGetErrorString", offsetof(Nvrtc, describe)},
    {"nvrtcCreateProgram", offsetof(Nvrtc, create)},
    {"nvrtcCompileProgram", offsetof(Nvrtc, compile)},
    {"nvrtcDestroyProgram", offsetof(Nvrtc, destroy)},
    {"nvrtcGetProgramLogSize", offsetof(Nvrtc, log.size)},
    {"nvrtcGetProgramLog", offsetof(Nvrtc, log.get)},
    {"nvrtcGetPTXSize", offsetof(Nvrtc, ptx.size)},
    {"nvrtcGetPTX", offsetof(Nvrtc, ptx.get)},
    {"nvrtcGetCUBINSize", offsetof(Nvrtc, cubin.size)},
    {"nvrtcGetCUBIN", offsetof(Nvrtc, cubin.get)},
};

static Nvrtc load_nvrtc(Context *cx) {
    Nvrtc nvrtc = {.path = toolkit_find(cx, &nvrtc_library)};
    void *handle = toolkit_load(cx, &nvrtc_library, nvrtc.path);
    const char *missing = find_calls(handle, entry_points, COUNT_OF(entry_points), &nvrtc);
    if (missing)
        fail(cx, FAIL_UNAVAILABLE, "'%s' lacks %s; set FXCC_NVRTC to NVRTC 12 or later", nvrtc.path,
             missing);
    nvrtc.version(&nvrtc.major, &nvrtc.minor);
    // NVRTC asks for its builtins by name alone, which finds them only on the loader's path or
    // already loaded.
    const char *slash = strrchr(nvrtc.path, '/');
    if (slash)
        (void)dlopen(format(cx, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - nvrtc.path),
                            nvrtc.path, nvrtc.major, nvrtc.minor),
                     RTLD_LAZY | RTLD_NODELETE);
    return nvrtc;
}

const char *nvrtc_identity(Context *cx) {
    const char *path = toolkit_find(cx, &nvrtc_library);
    char real[PATH_MAX];
    struct stat status;
    if (!realpath(path, real) || stat(real, &status))
        fail(cx, FAIL_UNAVAILABLE, "NVRTC's file '%s' cannot be read; set FXCC_NVRTC to another",
             path);
    Text text = {0};
    text_printf(cx, &text, "%s %lld %lld.%ld", real, (long long)status.st_size,
                (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    for (int i = 0; i < COUNT_OF(options); i++)
        text_printf(cx, &text, " %s", options[i].text);
    return text.data;
}

// The largest number that comes just before `unit`.
static int largest_figure(const char *log, const char *unit) {
    long largest = 0;
    for (const char *end = strstr(log, unit); end; end = strstr(end + 1, unit)) {
        const char *start = end;
        while (start > log && start[-1] >= '0' && start[-1] <= '9')
            start--;
        long figure = start < end ? strtol(start, NULL, 10) : 0;
        largest = MAX(largest, figure);
    }
    return (int)largest;
}

typedef struct {
    Nvrtc nvrtc;
    int arch;
    void *program;
} Job;

static void require_success(Context *cx, const Job *job, int result, const char *log) {
    const Nvrtc *nvrtc = &job->nvrtc;
    switch (result) {
    case 0: return;
    case NVRTC_OUT_OF_MEMORY: fail(cx, FAIL_MEMORY, "NVRTC ran out of host memory");
    case NVRTC_INVALID_OPTION:
        fail(cx, FAIL_UNAVAILABLE,
             "NVRTC %d.%d cannot compile for sm_%d; choose another architecture, or set FXCC_NVRTC "
             "to another version\n%s",
             nvrtc->major, nvrtc->minor, job->arch, log);
    case NVRTC_NO_BUILTINS:
        fail(cx, FAIL_UNAVAILABLE,
             "NVRTC needs libnvrtc-builtins.so.%d.%d beside '%s'; reinstall it\n%s", nvrtc->major,
             nvrtc->minor, nvrtc->path, log);
    default:
        fail(cx, FAIL_INTERNAL,
             "internal error: NVRTC %d.%d refused a kernel (%s); please report this graph\n%s",
             nvrtc->major, nvrtc->minor, nvrtc->describe(result), log);
    }
}

static Image fetch(Context *cx, const Job *job, Product product) {
    size_t length = 0;
    require_success(cx, job, product.size(job->program, &length), "");
    char *data = arena_alloc(cx, length + 1, 1);
    require_success(cx, job, product.get(job->program, data), "");
    return (Image){data, length};
}

static int nearest_arch(Context *cx, const Job *job) {
    int count = 0, nearest = 0;
    require_success(cx, job, job->nvrtc.arch_count(&count), "");
    int *known = NEW_ARRAY(cx, int, count);
    require_success(cx, job, job->nvrtc.archs(known), "");
    for (int i = 0; i < count; i++)
        if (cubin_runs_on(known[i], job->arch, 0))
            nearest = MAX(nearest, known[i]);
    return nearest ? nearest : job->arch;
}

static void destroy_program(void *data) {
    Job *job = data;
    if (job->program)
        job->nvrtc.destroy(&job->program);
}

Image nvrtc_compile(Context *cx, const char *source, int arch, bool as_ptx) {
    Job *job = &(Job){load_nvrtc(cx), arch};
    DEFER(cx, destroy_program, job);
    const Nvrtc *nvrtc = &job->nvrtc;
    const char *chosen[COUNT_OF(options) + 1] = {
        format(cx, "--gpu-architecture=%s_%d", as_ptx ? "compute" : "sm", nearest_arch(cx, job))};
    int count = 1;
    for (int i = 0; i < COUNT_OF(options); i++)
        if (100 * nvrtc->major + nvrtc->minor >= options[i].since)
            chosen[count++] = options[i].text;
    require_success(cx, job, nvrtc->create(&job->program, source, "fxcc.cu", 0, NULL, NULL), "");
    int result = nvrtc->compile(job->program, count, chosen);
    const char *log = fetch(cx, job, nvrtc->log).data;
    require_success(cx, job, result, log);
    Image image = fetch(cx, job, as_ptx ? nvrtc->ptx : nvrtc->cubin);
    if (as_ptx)
        image.length = strlen(image.data);
    image.registers = largest_figure(log, " registers");
    image.spill_bytes = largest_figure(log, " bytes spill stores");
    return image;
}
