// Loads the CUDA driver, knows what it runs, and words its errors.
#include "runtime/cuda/driver.h"

#include "runtime/jit/toolkit.h"

#include <dlfcn.h>
#include <string.h>

static const ToolkitCall calls[] = {
#define CALL(member, symbol, parameters) {#symbol, offsetof(Driver, member)},
#include "runtime/cuda/driver.def"
#undef CALL
};

static void *load_driver(void) {
    return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NODELETE);
}

int driver_version(void) {
    void *handle = load_driver(), *address = handle ? dlsym(handle, "cuDriverGetVersion") : NULL;
    Driver driver;
    int version;
    memcpy((void *)&driver.version, (const void *)&address, sizeof address);
    return address && !driver.version(&version) ? version : 0;
}

static bool is_tegra(int arch) {
    return arch == 87 || arch == 101 || arch == 110;
}

// A cubin runs on the later GPUs of its generation, but a Jetson keeps to its own. From CUDA 13.2,
// Orin also takes the others'.
bool cubin_runs_on(int built, int gpu, int version) {
    bool takes_others = !is_tegra(gpu) || (gpu == 87 && version >= 13020);
    return built == gpu ||
           (built / 10 == gpu / 10 && built < gpu && !is_tegra(built) && takes_others);
}

void driver_open(Context *cx, Driver *driver) {
    void *handle = load_driver();
    if (!handle)
        fail(cx, FAIL_UNAVAILABLE,
             "the NVIDIA driver was not found (%s); install it, or use the device 'emu' or 'cpu'",
             dlerror());
    const char *missing = find_calls(handle, calls, COUNT_OF(calls), driver);
    if (missing)
        fail(cx, FAIL_UNAVAILABLE,
             "the NVIDIA driver is too old: it lacks %s; install one for CUDA 12 or later",
             missing);
    CUresult result = driver->init(0);
    if (result)
        fail(cx, FAIL_UNAVAILABLE,
             "the NVIDIA driver offers no GPU: %s; check nvidia-smi and CUDA_VISIBLE_DEVICES, or "
             "use the device 'emu' or 'cpu'",
             driver_error_text(cx, driver, result));
}

const char *driver_error_text(Context *cx, const Driver *driver, CUresult result) {
    const char *name = NULL, *text = NULL;
    if (driver->error_name(result, &name) || driver->error_string(result, &text))
        return format(cx, "CUDA error %u", result);
    return format(cx, "%s (%s)", text, name);
}

void driver_check(Context *cx, const Driver *driver, CUresult result, const char *action) {
    if (result)
        fail(cx, result == DRIVER_OUT_OF_MEMORY ? FAIL_MEMORY : FAIL_RUNTIME, "could not %s: %s",
             action, driver_error_text(cx, driver, result));
}
