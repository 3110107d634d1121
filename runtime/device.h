// A device is a backend and the GPU that it stands for. Backends fail by jumping, like the passes.
#pragma once

#include "ir/executable.h"
#include "runtime/api.h"

#include <stdatomic.h>

// One launch of a whole executable.
typedef struct {
    const Executable *executable;
    void *module; // what the backend's `load` made of it
    void *bound;  // what its `bind` made of the module
    const int64_t *symbols;
    void *const *addresses; // of each buffer's start, by id
    Control *control;       // in device memory
    void *stream;
    uint64_t has_seed, seed;
    void *scratch;            // as many bytes as the backend's `prepare` asked for
    int first_step, end_step; // it runs those from the first, which may be past the setup
    const fxcc_lender *lender;
    struct Externals *externals; // NULL passes over the external steps
} Run;

// Calls the host's function for an external step.
void call_external(Context *cx, const Run *run, int index);
// Points at a kernel's arguments, each of 64 bits, and counts them. Without `to`, it only counts.
int kernel_arguments(const Run *run, const Step *step, const void **to);

typedef struct Backend {
    bool interprets; // it runs each op's kernel from the steps' parts, and needs no code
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
    // Compiles the steps for every device of this backend and target. The module may outlive
    // `device`. `cx` is the compilation's, and lasts as long as the module only if it interprets.
    void *(*load)(Context *cx, fxcc_device *device, const Executable *executable);
    void (*unload)(void *module); // optional
    // Optional. Readies a module for one instance's launches. The result is for free().
    void *(*bind)(Context *cx, fxcc_device *device, void *module);
    // Optional. Readies a run that has sizes but no addresses. Returns the bytes of its scratch.
    size_t (*prepare)(Context *cx, fxcc_device *device, const Run *run);
    void (*run)(Context *cx, fxcc_device *device, const Run *run);
    bool (*is_capturing)(fxcc_device *device, void *stream); // optional

    // Optional, but all or none. `capture` records a run in a graph, for `replay` to run.
    void *(*open_stream)(Context *cx, fxcc_device *device);
    void (*close_stream)(fxcc_device *device, void *stream);
    // As `write`, but it does not wait.
    void (*send)(Context *cx, fxcc_device *device, void *to, const void *from, size_t bytes,
                 void *stream);
    void *(*capture)(Context *cx, fxcc_device *device, const Run *run);
    void (*replay)(Context *cx, fxcc_device *device, void *graph, void *stream);
    void (*discard)(fxcc_device *device, void *graph);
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
