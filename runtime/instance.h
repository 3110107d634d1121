// An instance: a program on a device, at the sizes of its last prepare, with memory of its own.
#pragma once

#include "runtime/program.h"

// Room on the device just before the control block. Small results there come back with a check,
// which saves a second wait for the GPU: 10 microseconds on an H100.
enum { MAILBOX_BYTES = 2048 };

struct fxcc_instance {
    fxcc_program *program;
    fxcc_device *device;
    fxcc_instance_options options;
    char *mailbox;
    Control *control;
    struct Workspace *workspaces;    // the largest first
    struct Constants *own_constants; // of each variant that it has used
    struct Externals *externals;
    struct Invoker *invoker;

    // Where the program holds inputs.
    Resident *resident;
    void *state;
    char **blobs;  // the address of each
    void **inputs; // the first element of each, with those of the launch in hand

    const Variant *variant; // NULL until it is prepared
    uint64_t preparations;  // how often the variant or the sizes have changed
    struct Constants *constants;
    void *bound; // the backend's own part of it
    int64_t *symbols;
    int64_t *offsets; // by buffer id: bytes into the workspace, or before an input's first element
    void **addresses; // by buffer id, for the launch in hand
    struct Footprints *footprints;
    struct Loans *loans;                    // NULL without a least_loan
    size_t workspace_bytes, scratch_offset; // the libraries' scratch follows the buffers
};

// The caller destroys the result even after a failure.
void instance_create(Context *cx, fxcc_instance **result, fxcc_program *program,
                     fxcc_device *device, const fxcc_instance_options *options);
void instance_time(Context *cx, fxcc_instance *instance, const fxcc_launch *launch,
                   fxcc_timing *timing);
void instance_prepare(Context *cx, fxcc_instance *instance, Binding binding);
// Fails unless the instance is prepared.
const Executable *prepared_executable(Context *cx, const fxcc_instance *instance);
// Checks a launch's pointers and resolves them to the addresses of buffers.
Run instance_run(Context *cx, fxcc_instance *instance, const fxcc_launch *launch);
// Returns a copy of the mailbox, in `cx`.
const char *instance_check(Context *cx, fxcc_instance *instance, void *stream);
fxcc_port describe_port(const Signature *signature, const int64_t *symbols, bool is_input,
                        int index);

// constants.c
// Gives the constants of a variant their offsets, and memory that lasts as long as the instance.
void prepare_constants(Context *cx, fxcc_instance *instance, const Variant *variant, Run sized);
void *constant_address(const fxcc_instance *instance, const Buffer *buffer);
// Starts the run past the setup if that is done, and says whether it is.
bool skip_setup(const fxcc_instance *instance, Run *run);
// Runs the steps, without the setup where an earlier launch has done that.
void run_with_constants(Context *cx, fxcc_instance *instance, Run *run);
void free_constants(fxcc_device *device, struct Constants **list);

// loans.c
// The result is for free().
struct Loans *plan_loans(Context *cx, const Signature *signature, const int64_t *symbols,
                         size_t least);
void run_with_loans(Context *cx, fxcc_instance *instance, const Run *run);

// resident.c
void prepare_held_inputs(Context *cx, fxcc_instance *instance);

// invoke.c
void free_invoker(fxcc_instance *instance);
