// Every graph under every schedule, in one process, compiled on several threads.
#pragma once

#include "job.h"

// One graph under one schedule. If it has a problem, its job is not prepared.
typedef struct {
    const char *schedule; // as it is shown
    Job job;
    fxcc_report *report;
    Problem problem;
} Trial;

typedef struct {
    const Options *options;
    fxcc_device *device;
    fxcc_device_kind kind;
    bool is_first;
    GraphFile file;
    Trial *trials; // one for each schedule
    int trial_count;
} Subject;

// Calls `visit` on each graph in turn, while nothing is compiling. It must report each trial's
// problem. Returns the worst status.
ExitStatus sweep(const Options *options, fxcc_device_kind fallback, ExitStatus (*visit)(Subject *));
