// Loads the CUDA driver, and words its errors.
#include "runtime/driver.h"

#include <dlfcn.h>
#include <string.h>

static const struct {
    const char *symbol;
    size_t offset;
} calls[] = {
#define CALL(member, symbol, parameters) {#symbol, offsetof(Driver, member)},
#include "runtime/driver.def"
#undef CALL
};

void driver_open(Context *cx, Driver *driver) {
    void *handle = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!handle)
        fail(cx, FAIL_UNAVAILABLE,
             "the NVIDIA driver was not found (%s); install it, or use the device 'emu' or 'cpu'",
             dlerror());
    for (int i = 0; i < COUNT_OF(calls); i++) {
        void *address = dlsym(handle, calls[i].symbol);
        if (!address)
            fail(cx, FAIL_UNAVAILABLE,
                 "the NVIDIA driver is too old: it lacks %s; install one for CUDA 12 or later",
                 calls[i].symbol);
        memcpy((char *)driver + calls[i].offset, (const void *)&address, sizeof address);
    }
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
