// Tuning: times other schedules for each kernel of a variant, and remembers the winners on disk.
#pragma once

#include "runtime/program.h"

// The forced schedule under which the variant for `binding` is fastest on this GPU. Where it cannot
// be measured, this warns and returns the program's own.
const char *tuned_schedule(Context *cx, const fxcc_program *program, fxcc_device *device,
                           Binding binding);
