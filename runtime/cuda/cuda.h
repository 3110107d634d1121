// What the parts of the CUDA backend share: backend.c has the device and its memory, launcher.c
// loads and launches kernels, timing.c times them.
#pragma once

#include "runtime/cuda/driver.h"
#include "runtime/device.h"
#include "runtime/jit/cubins.h"

// What GPUs grant without being asked, if they are large enough.
enum { PORTABLE_SHARED_BYTES = 48 << 10, PORTABLE_CLUSTER = 8 };

// The state of a device.
typedef struct {
    Driver driver;
    CUdevice gpu;
    CUcontext context;
    bool retains_context;
    int driver_version;
    pthread_mutex_t timing_lock;  // held for a whole measurement
    struct Stopwatch *stopwatch;  // made by the first
    pthread_mutex_t library_lock; // held while a library is called
    struct Libraries *libraries;
} Cuda;

// What puts a thread back as it was. Without a driver, there is nothing to undo.
typedef struct {
    const Driver *driver;
    CUstreamCaptureMode mode;
    bool is_relaxed;
} Entry;

// Makes the device's context current, with leave to allocate and wait while some stream is being
// captured. Clean-up has no one to report to: it gives no `cx`, and gets no driver on a failure.
Entry cuda_enter(Context *cx, const Cuda *cuda);
void cuda_leave(void *entry);
// The same, to the end of the block.
#define IN_CONTEXT(cx, cuda)                                                                       \
    Entry entry = cuda_enter(cx, cuda);                                                            \
    DEFER(cx, cuda_leave, &entry)

// What `body` enqueues on the stream, as a graph that the caller destroys. The context is current.
CUgraphExec capture_graph(Context *cx, const Driver *driver, CUstream stream,
                          void (*body)(Context *, void *), void *data);

// The kernels of some steps, for every GPU of the device's kind. Without `images`, it compiles
// their code. `outer` is only for failing.
void *load_steps(Context *outer, fxcc_device *device, const Step *steps, int count,
                 const ImageList *images);
void unload_steps(void *loaded);
// Readies a module in the device's context. The result is for free().
void *bind_steps(Context *cx, fxcc_device *device, void *loaded);
// Chooses a method for each library call. Returns the most scratch that one needs.
size_t prepare_steps(Context *cx, fxcc_device *device, const Run *run);
CUfunction bound_function(const void *bound, int step);
// Enqueues the steps from `first` up to `end`.
void enqueue_steps(Context *cx, fxcc_device *device, const Run *run, int first, int end);

void stopwatch_destroy(void *device);
