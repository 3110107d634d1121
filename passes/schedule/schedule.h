// What inlining, fusion and scheduling share.
#pragma once

#include "ir/index.h"
#include "ir/mapping.h"
#include "passes/passes.h"

// Costs are in microseconds, for one multiprocessor's share of an H100.
#define LAUNCH_TIME 1.5
#define BYTES_PER_MICROSECOND 21e3
#define INSTRUCTIONS_PER_MICROSECOND 190e3

// passes/schedule/reductions.c
// Replaces the sums that need no loop.
void simplify_sums(Context *cx, Kernel *kernel);
// An argmax of a softmax over a positive cost becomes one pass. False where there is none.
bool rewrite_races(Context *cx, Kernel *kernel);
// A maximum and the sum of exponentials below it become one pass.
bool rewrite_exponential_sums(Context *cx, Kernel *kernel);
// Moments become a mean and then a sum of squared deviations, for rows that stay in registers.
bool rewrite_moments(Context *cx, Kernel *kernel);

// passes/schedule/skip_loads.c
void skip_unused_loads(Context *cx, Kernel *kernel, int fastest);

// passes/schedule/stencil.c
// How many loads make up each point's window; zero unless they are many and neighbours share them.
int stencil_loads(Context *cx, const Kernel *kernel, const int *order);
// The same stores with several neighbouring points at each of the kernel's, or NULL where they
// would share no loads. `order` lists the axes, fastest first.
Kernel *block_stencil(Context *cx, const Plan *plan, const Kernel *kernel, const int *order);

// passes/library/relayout.c
// With sizes and strides of its own.
View view_copy(Context *cx, View like);
// These two put the view's dimension n on the axis in slot n.
Expr *view_offset_at_axes(Context *cx, View view);
Kernel *kernel_filling(Context *cx, View view, Expr *value, int node);

// passes/simplify/inline_pointwise.c
// The value that a kernel with a layout stores at `offset` of its buffer.
Expr *read_definition(Context *cx, const Kernel *definition, Expr *offset);

// ir/axes.c
// Splits axes until no index divides them, then joins those that always move together.
void normalize_axes(Context *cx, Kernel *kernel);
// Fills `order` with the kernel's axes, first those along which most bytes are adjacent.
int order_axes(Context *cx, const Kernel *kernel, AccessList accesses, int *order);
// The offset into a dense buffer over `axes`, laid out as `order` lists the kernel's axes.
Expr *offset_in_order(Context *cx, const Kernel *kernel, const int *order, AxisSet axes);

// passes/fuse/align_axes.c
// Copies of two kernels over one set of axes, chosen so that they touch shared buffers at the same
// points. False where there is no such set.
bool match_axes(Context *cx, const Kernel *a, const Kernel *b, Kernel **matched_a,
                Kernel **matched_b);

// passes/fuse/merge.c
// `a` runs before `b`, and `unread` holds the buffers that nothing else reads. Returns why they
// cannot be one kernel, or NULL.
const char *merge_kernels(Context *cx, const Kernel *a, const Kernel *b, const Map *unread,
                          Kernel **result);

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
Realized best_of_cases(Context *cx, Plan *plan, const Kernel *kernel, const int *order,
                       Realized whole);
