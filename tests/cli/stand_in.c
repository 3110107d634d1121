// Linked around the command, this gives it a GPU whose timings and faults the tests choose: the
// reference evaluator under another name.
//   STAND_IN_FAULT="FIRST COUNT SCALE" multiplies that range of the float32 values read from it.
//   STAND_IN_SWAP="cos sin" has it compute the second op wherever the graph read last has the
//   first. The two names are of one length.
//   STAND_IN_SIGNAL=NUMBER raises that signal before the graph runs. Under ASan, the process ends
//   with status 99 if its handler allocates.
#include <fxcc.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
__typeof__(fxcc_device_open) __real_fxcc_device_open, __wrap_fxcc_device_open;
__typeof__(fxcc_device_read) __real_fxcc_device_read, __wrap_fxcc_device_read;
__typeof__(fxcc_instance_time) __wrap_fxcc_instance_time;
__typeof__(fxcc_program_create) __real_fxcc_program_create, __wrap_fxcc_program_create;
__typeof__(fxcc_instance_create) __real_fxcc_instance_create, __wrap_fxcc_instance_create;
void __sanitizer_malloc_hook(const volatile void *block, size_t bytes);

static fxcc_device *gpu;
static fxcc_program *swapped;
static volatile sig_atomic_t is_in_handler;

__attribute__((no_sanitize_address)) void __sanitizer_malloc_hook(const volatile void *block,
                                                                  size_t bytes) {
    if (is_in_handler)
        _exit(99);
}

fxcc_status __wrap_fxcc_program_create(fxcc_program **program, const char *text, size_t length,
                                       const fxcc_program_options *options, fxcc_error **error) {
    const char *swap = getenv("STAND_IN_SWAP");
    char *copy = swap ? strndup(text, length) : NULL;
    if (copy) {
        size_t size = strlen(swap) / 2;
        for (char *at; (at = memmem(copy, length, swap, size));)
            for (size_t i = 0; i < size; i++)
                at[i] = swap[size + 1 + i];
        fxcc_program_destroy(swapped);
        __real_fxcc_program_create(&swapped, copy, length, options, NULL);
        free(copy);
    }
    return __real_fxcc_program_create(program, text, length, options, error);
}

fxcc_status __wrap_fxcc_instance_create(fxcc_instance **instance, fxcc_program *program,
                                        fxcc_device *device, const fxcc_instance_options *options,
                                        fxcc_error **error) {
    const char *number = getenv("STAND_IN_SIGNAL");
    if (number) {
        is_in_handler = 1;
        raise((int)strtol(number, NULL, 10));
        is_in_handler = 0;
    }
    return __real_fxcc_instance_create(instance, swapped && device == gpu ? swapped : program,
                                       device, options, error);
}

fxcc_status __wrap_fxcc_device_open(fxcc_device **device, fxcc_device_kind kind,
                                    const fxcc_device_options *options, fxcc_error **error) {
    if (kind != FXCC_DEVICE_CUDA)
        return __real_fxcc_device_open(device, kind, options, error);
    fxcc_status status = __real_fxcc_device_open(device, FXCC_DEVICE_CPU, options, error);
    gpu = *device;
    return status;
}

fxcc_status __wrap_fxcc_device_read(fxcc_device *device, void *to, const void *from, size_t bytes,
                                    fxcc_error **error) {
    fxcc_status status = __real_fxcc_device_read(device, to, from, bytes, error);
    char *fault = getenv("STAND_IN_FAULT");
    if (device != gpu || !fault)
        return status;
    size_t first = strtoul(fault, &fault, 10), count = strtoul(fault, &fault, 10);
    float scale = strtof(fault, NULL);
    for (size_t i = first; i < first + count && i < bytes / sizeof(float); i++)
        ((float *)to)[i] *= scale;
    return status;
}

// A copy moves 1 GB/s, a launch takes 100 us, and its steps take 10 us, 20 us and so on.
fxcc_status __wrap_fxcc_instance_time(fxcc_instance *instance, const fxcc_launch *launch,
                                      fxcc_timing *timing, fxcc_error **error) {
    timing->copy_bytes_per_second = 1e9;
    timing->microseconds = 100;
    timing->step_count = timing->step_capacity;
    for (int i = 0; i < timing->step_count; i++)
        timing->step_microseconds[i] = 10.0 * (i + 1);
    return fxcc_instance_launch(instance, launch, error);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
