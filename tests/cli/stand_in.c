// Linked around the command, this gives it a GPU whose timings and faults the tests choose: the
// reference evaluator under another name.
//   STAND_IN_FAULT="FIRST COUNT SCALE" multiplies that range of the float32 values read from it.
#include <fxcc.h>

#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
__typeof__(fxcc_device_open) __real_fxcc_device_open, __wrap_fxcc_device_open;
__typeof__(fxcc_device_read) __real_fxcc_device_read, __wrap_fxcc_device_read;
__typeof__(fxcc_instance_time) __wrap_fxcc_instance_time;

static fxcc_device *gpu;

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
