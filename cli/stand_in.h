// --stand-in: what the command does in place of collectives and custom ops.
#pragma once

#include "options.h"

typedef struct StandIns StandIns;

// Registers them for every external step of the instance. The caller frees the result, which
// borrows the device, even after a failure.
bool stand_in(Problem *problem, StandIns **result, fxcc_instance *instance, fxcc_device *device,
              uint64_t seed);
// Says on standard error what stands in for each external step of the report.
void announce_stand_ins(const fxcc_report *report);
void stand_ins_free(StandIns *stand_ins);
