// Library calls in host memory, for the evaluator and the emulator.
#pragma once

#include "runtime/device.h"

void run_library_on_host(Context *cx, const Run *run, const Routine *call);
