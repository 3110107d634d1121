// A device is a backend and the GPU that it stands for. Backends fail by jumping, like the passes.
#pragma once

#include "passes/passes.h"
#include "runtime/api.h"

#include <stdatomic.h>

// One launch of a whole plan.
typedef struct {
    const Plan *plan;
    void *module; // what the backend's `load` made of the plan
    void *bound;  // what its `bind` made of the module
    const int64_t *symbols;
    void *const *addresses; // of each buffer's start, by id
    Control *control;       // in device memory
    void *stream;
    bool has_seed;
    uint64_t seed;
    void *scratch;    // as many bytes as the backend's `prepare` asked for
    int first_launch; // past the setup, where that is done
} Run;

typedef struct Backend {
    Goal goal;
    // Sets the device's target, name and state.
    void (*open)(Context *cx, fxcc_device *device, const fxcc_device_options *options);
    void (*close)(fxcc_device *device); // optional; also follows a failed open
    void *(*allocate)(Context *cx, fxcc_device *device, size_t bytes);
    void (*release)(fxcc_device *device, void *memory);
    // These two wait for `stream`.
    void (*write)(Context *cx, fxcc_device *device, void *to, const void *from, size_t bytes,
                  void *stream);
    void (*read)(Context *cx, fxcc_device *device, void *to, const void *from, size_t bytes,
                 void *stream);
    // Optional. Compiles a plan, whose context is `cx`, for every device of this backend and
    // target. The module may outlive `device`.
    void *(*load)(Context *cx, fxcc_device *device, Plan *plan);
    void (*unload)(void *module);
    // Optional. Readies a module for one instance's launches. The result is for free().
    void *(*bind)(Context *cx, fxcc_device *device, void *module);
    // Optional. Readies `bound` for these sizes. Returns the bytes of scratch that a run needs.
    size_t (*prepare)(Context *cx, fxcc_device *device, const Plan *plan, const int64_t *symbols,
                      void *bound);
    void (*run)(Context *cx, fxcc_device *device, const Run *run);
    bool (*is_capturing)(fxcc_device *device, void *stream); // optional
} Backend;

extern const Backend cuda_backend, emulator_backend, evaluator_backend;

struct fxcc_device {
    atomic_int references;
    const Backend *backend;
    Target target;
    char name[128];
    void *setup_stream; // for copies that must not wait for the host's streams, or join a capture
    void *state;
};

// For the backends that live in host memory.
void *host_allocate(Context *cx, fxcc_device *device, size_t bytes);
void host_release(fxcc_device *device, void *memory);
void host_copy(Context *cx, fxcc_device *device, void *to, const void *from, size_t bytes,
               void *stream);
