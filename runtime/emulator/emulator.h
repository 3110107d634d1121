// The emulator runs the emitted CUDA C on the host: module.c compiles it against a twin of the
// GPU's built-ins, grid.c schedules the threads of one launch, and run.c goes through the steps.
#pragma once

#include "runtime/device.h"
#include "runtime/emulator/state.h"

typedef void EmuEntry(const unsigned long long *arguments);
typedef void EmuResume(EmuGrid *grid, EmuThread *thread);

typedef struct {
    void *library;
    pthread_mutex_t lock; // the twin keeps the running thread in variables of the module
    EmuResume *resume;
    EmuEntry *entries[]; // for each step
} EmuModule;

void *emulator_load(Context *cx, fxcc_device *device, const Executable *executable);
void emulator_unload(void *module);
void emulator_run(Context *cx, fxcc_device *device, const Run *run);

// Runs every block of `grid`, in which the caller has set the entry, arguments, regions and sizes.
void emulate_grid(Context *cx, EmuModule *module, const Step *step, EmuGrid *grid);
