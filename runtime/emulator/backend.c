// The emulator as a kind of device.
#include "runtime/emulator/emulator.h"

#include <stdio.h>

static void open_emulator(Context *cx, fxcc_device *device, const fxcc_device_options *options) {
    device->target = target_for(cx, options->arch, options->multiprocessors);
    (void)snprintf(device->name, sizeof device->name, "an emulated sm_%d with %d multiprocessors",
                   device->target.arch, device->target.multiprocessors);
}

const Backend emulator_backend = {
    .open = open_emulator,
    .allocate = host_allocate,
    .release = host_release,
    .write = host_copy,
    .read = host_copy,
    .load = emulator_load,
    .unload = emulator_unload,
    .run = emulator_run,
};
