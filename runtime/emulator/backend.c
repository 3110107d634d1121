// The emulator as a kind of device.
#include "codegen/codegen.h"
#include "runtime/emulator/emulator.h"

#include <stdio.h>

static void open_emulator(Context *cx, fxcc_device *device, const fxcc_device_options *options) {
    device->target = target_for(cx, options->arch, options->multiprocessors);
    (void)snprintf(device->name, sizeof device->name, "an emulated sm_%d with %d multiprocessors",
                   device->target.arch, device->target.multiprocessors);
}

static void *load(Context *cx, fxcc_device *device, Plan *plan) {
    generate_code(cx, plan);
    return emulator_compile(cx, plan);
}

const Backend emulator_backend = {
    .goal = GOAL_KERNELS,
    .open = open_emulator,
    .allocate = host_allocate,
    .release = host_release,
    .write = host_copy,
    .read = host_copy,
    .load = load,
    .unload = emulator_unload,
    .run = emulator_run,
};
