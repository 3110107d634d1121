// How many threads and blocks share each side, and how many packets each thread has in hand. Each
// family of presets has a file; the numbers in them come from sweeps on an H100.
#pragma once

#include "ir/scalar.h"
#include "passes/schedule/scheduler.h"

#include <math.h>

enum { BLOCK = 256, LARGEST_BLOCK = 1024 };

typedef struct {
    Scheduler *s;
    Expr *inner_steps;
    double inner, outer; // steps, as planned
    double threads;      // that fill the GPU
    int packet_bytes;    // that one packet loads in the first traversal
    int unroll;          // that keeps enough loads in flight
    // For one packet: the registers' bytes with results held, and with only loads.
    int held_bytes, lean_bytes;
    int room, lean_room; // the most packets that a thread can so hold
    bool can_stage, stages_results;
} Workload;

// These return how many blocks should share the inner side through memory; zero for one.
double threads_for_rows(const Workload *work);
double threads_for_columns(const Workload *work);

// The threads for `steps` that waste least and come nearest to `wanted` packets each, or zero.
int threads_for(double steps, int wanted, int room, int fewest, int most);
// Fewer packets for each thread, where that is what fills the GPU.
int unroll_to_fill(const Workload *work);

// How many threads a multiprocessor has registers for, at the schedule's unroll.
int threads_that_fit(const Workload *work);

static inline int pick(int forced, double chosen) {
    return forced > 0 ? forced : (int)chosen;
}

static inline int floor_power_of_two(double n) {
    return n < 2 ? 1 : 1 << (int)log2(fmin(n, 1 << 30));
}

static inline int clamp(double n, int least, int most) {
    return (int)fmax(least, fmin(n, most));
}
