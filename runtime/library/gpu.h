// Library calls on the GPU. A device loads each library when a plan first needs it, and keeps the
// method that it chose for each problem until it is closed, since a captured graph may still use
// it.
#pragma once

#include "runtime/cuda/cuda.h"
#include "runtime/library/problem.h"

typedef struct Method Method;

// Chooses, or finds again, how to make the call at these sizes.
const Method *choose_method(Context *cx, fxcc_device *device, const Routine *call,
                            const int64_t *symbols);
size_t method_scratch_bytes(const Method *method);
void enqueue_method(Context *cx, fxcc_device *device, const Method *method, const Run *run,
                    const Routine *call);
void close_libraries(fxcc_device *device);

// What one library does. All of it runs in the device's context, under the device's lock.
typedef struct {
    size_t state_bytes, method_bytes;
    // Fills a zeroed state; `close` also follows an open that failed.
    void (*open)(Context *cx, void *state);
    void (*close)(void *state);
    // Fills a zeroed method and returns the scratch that it needs; `forget` also follows a failure.
    size_t (*choose)(Context *cx, void *state, const Problem *problem, void *method);
    void (*forget)(void *state, void *method);
    void (*enqueue)(Context *cx, void *state, const void *method, void *const *pointers,
                    void *scratch, void *stream);
} Vendor;

extern const Vendor cublas_vendor, cudnn_vendor;
