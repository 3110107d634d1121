// What inlining, fusion and scheduling share.
#pragma once

#include "ir/axes.h"
#include "passes/passes.h"

// Costs are in microseconds, for one multiprocessor's share of an H100.
#define LAUNCH_TIME 1.5
#define BYTES_PER_MICROSECOND 21e3
#define INSTRUCTIONS_PER_MICROSECOND 190e3

// passes/schedule/reductions.c
// An argmax of a softmax over a positive cost becomes one traversal. False where there is none.
bool rewrite_argmax_exp(Context *cx, Kernel *kernel);
// A maximum and the sum of exponentials below it become one traversal.
bool rewrite_exponential_sums(Context *cx, Kernel *kernel);
// Moments become a mean and then a sum of squared deviations, for rows that stay in registers.
bool rewrite_moments(Context *cx, Kernel *kernel);

// passes/schedule/skip_loads.c
void skip_loads(Context *cx, Kernel *kernel, int fastest);

// passes/schedule/stencil.c
// How many loads make up each point's window; zero unless they are many and neighbours share them.
int stencil_loads(Context *cx, const Kernel *kernel, const int *order);
// The same stores with several neighbouring points at each of the kernel's, or NULL where they
// would share no loads. `order` lists the axes, fastest first.
Kernel *block_stencil(Context *cx, const Plan *plan, const Kernel *kernel, const int *order);

// passes/schedule/cost.c
// Sets the schedule of a kernel whose reductions all run over `inner`. Returns its estimated time,
// or a negative number where no schedule fits.
double choose_schedule(Context *cx, const Plan *plan, Kernel *kernel, AxisSet inner);

// passes/launch/group_launches.c
// Whether two scheduled kernels that do not depend on each other would be launched as one.
bool can_share_grid(Context *cx, const Plan *plan, const Kernel *a, const Kernel *b);

// passes/schedule/schedule_kernels.c
typedef struct {
    KernelList kernels; // scheduled: the kernel, then those that finish its partial sums
    double time;
    const char *refusal; // if set, why the kernel cannot be one
} Realized;

// It leaves `kernel` as it is, but may add buffers to the plan.
Realized realize(Context *cx, Plan *plan, const Kernel *kernel);

// passes/schedule/split_selects.c
// `whole`, which realizes `kernel`, or a kernel for each of its cases where those are faster.
Realized split_selects(Context *cx, Plan *plan, const Kernel *kernel, const int *order,
                       Realized whole);
