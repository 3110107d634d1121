// What scheduling offers the other passes.
#pragma once

#include "ir/axes.h"
#include "passes/passes.h"

// A fused kernel as it would run.
typedef struct Realized {
    KernelList kernels; // scheduled: the kernel, then those that finish its partial sums
    double time;
    const char *refusal; // if set, why the kernel cannot be one
} Realized;

// A trial: it changes neither the plan nor the kernel. Its partial sums' buffers are of no plan.
Realized realize(Context *cx, const Plan *plan, const Kernel *kernel);
// The same, but made once and left with the kernel.
const Realized *realized(Context *cx, const Plan *plan, Kernel *kernel);

// passes/schedule/cost.c
enum { HOISTING = 8 }; // points that share what does not vary along a thread's packet or its walk
// What memory could move in the time of these instructions, and of a launch.
double instructions_as_bytes(const Target *target, double instructions);
double bytes_as_time(const Target *target, double bytes);
double launch_as_bytes(const Target *target);
// Whether it is too short to be slowed by sharing a launch with others.
bool is_brief(Context *cx, const Target *target, const Kernel *kernel);
// Whether two scheduled kernels that do not depend on each other would be launched as one.
bool can_share_grid(Context *cx, const Target *target, const Kernel *a, const Kernel *b);

// A generated product has at most the first number of rows, and one of its blocks the second.
enum { MOST_DOT_ROWS = 128, BLOCK_ROWS = 32 };

typedef struct {
    DType dtype;
    double rows, columns, depth;
    double
        source_share; // above zero where a kernel makes the weights, from this share of their bytes
    bool may_use_mma; // all rows share the weights, whose depth is adjacent
} ProductShape;

bool uses_mma(const Target *target, const ProductShape *shape);
bool beats_library(const Target *target, const ProductShape *shape);
