// What the parts of the CUDA backend share: cuda.c has the device and its memory, launcher.c loads
// and launches kernels, timing.c times them.
#pragma once

#include "runtime/cuda/driver.h"
#include "runtime/device.h"
#include "runtime/jit/cubins.h"

#include <pthread.h>

// What GPUs grant without being asked, if they are large enough.
enum { PORTABLE_SHARED_BYTES = 48 << 10, PORTABLE_CLUSTER = 8 };

// The state of a device.
typedef struct {
    Driver driver;
    CUdevice gpu;
    CUcontext context;
    bool retains_context;
    int l2_bytes;
    int driver_version;
    pthread_mutex_t timing_lock;  // held for a whole measurement
    struct Stopwatch *stopwatch;  // made by the first
    pthread_mutex_t library_lock; // held while a library is called
    struct Libraries *libraries;
} Cuda;

// Runs `body` with the device's context current and with leave to allocate and wait while some
// stream is being captured. Puts the thread back as it was, even if `body` fails.
void cuda_call(Context *cx, const Cuda *cuda, void (*body)(Context *, void *), void *data);
// The same for clean-up, which has no one to report to.
void cuda_call_quietly(const Cuda *cuda, void (*body)(Context *, void *), void *data);

// The kernels of some launches, for every GPU of the device's kind. `cx` is only for failing.
void *load_launches(Context *cx, fxcc_device *device, const Launch *launches, int count);
// The same with `cubins`, unless that is NULL, in place of the launches' code.
void *load_cubins(Context *cx, fxcc_device *device, const Launch *launches, int count,
                  const Cubins *cubins);
// What the backend's `load` does after writing the code. `cubins` may be NULL, as above.
void *load_compiled_plan(Context *cx, fxcc_device *device, const Plan *plan, const Cubins *cubins);
void unload_launches(void *loaded);
// Readies a module in the device's context. The result is for free().
void *bind_launches(Context *cx, fxcc_device *device, void *module);
// Chooses a method for each library call. Returns the most scratch that one needs.
size_t prepare_launches(Context *cx, fxcc_device *device, const Plan *plan, const int64_t *symbols,
                        void *bound);
CUfunction bound_function(const void *bound, int launch);
// Enqueues the launches from `first` up to `end`.
void enqueue_launches(Context *cx, fxcc_device *device, const Run *run, int first, int end);

void stopwatch_destroy(fxcc_device *device);
