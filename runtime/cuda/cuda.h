// What the parts of the CUDA backend share: backend.c has the device and its memory, launcher.c
// loads and launches kernels, timing.c times them.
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
// The same, but it returns false where that would jump.
bool cuda_try(Context *cx, const Cuda *cuda, void (*body)(Context *, void *), void *data);
// The same for clean-up, which has no one to report to.
void cuda_call_quietly(const Cuda *cuda, void (*body)(Context *, void *), void *data);

// The kernels of some steps, for every GPU of the device's kind. Without `images`, it compiles
// their code. `cx` is only for failing.
void *load_steps(Context *cx, fxcc_device *device, const Step *steps, int count,
                 const ImageList *images);
void unload_steps(void *loaded);
// Readies a module in the device's context. The result is for free().
void *bind_steps(Context *cx, fxcc_device *device, void *module);
// Chooses a method for each library call. Returns the most scratch that one needs.
size_t prepare_steps(Context *cx, fxcc_device *device, const Run *run);
CUfunction bound_function(const void *bound, int step);
// Enqueues the steps from `first` up to `end`.
void enqueue_steps(Context *cx, fxcc_device *device, const Run *run, int first, int end);

void stopwatch_destroy(fxcc_device *device);
