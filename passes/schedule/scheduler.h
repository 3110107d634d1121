// The parts of choosing a schedule: sides and elements, then threads and blocks, then an estimate.
#pragma once

#include "ir/mapping.h"
#include "passes/schedule/schedule.h"

enum {
    SECTOR = 32,          // the fewest bytes that L2 moves
    REGISTERS = 64 << 10, // of a multiprocessor
};

// What a forced schedule fixes; zero, or -1 for a flag, leaves the choice free.
typedef struct {
    int vector, inner, outer, unroll, cluster, splits, blocks, occupancy, resident, lean, staged;
} Forced;

typedef struct {
    Context *cx;
    Target target;
    Kernel *kernel;
    Schedule *schedule;
    Forced forced;
    AccessList accesses;
    ExprList nodes;
    int axis_count, traversals;
    int interleaved_rows; // that share the sectors of some operand; zero where none do
    double ragged_cost;   // instructions for each point, beyond those of whole packets
    bool reduces, has_partial_sums;
} Scheduler;

// passes/schedule/overrides.c
// "row inner=64 unroll=2; column vector=4": each clause applies to kernels of its preset, or to
// all. With "@y", it applies only to a kernel that stores the node y.
Forced forced_for(Context *cx, const Plan *plan, const Kernel *kernel);

// passes/schedule/vectorize.c
// These set the preset and the side along which elements run; a map also picks its inner side.
void choose_reduction_sides(Scheduler *s);
void choose_map_sides(Scheduler *s);
// Sets the vector and the head; it may also shrink the inner side of a map to one axis.
void choose_vector(Scheduler *s);

// passes/schedule/threads.c
// Sets all the other numbers. False where none fit.
bool choose_threads(Scheduler *s);

// passes/schedule/cost.c
// The bytes that one point of the inner side loads in a traversal.
int loaded_bytes(const Scheduler *s, int traversal);
// The loads that vary with the element but not along the inner side.
int hoisted_loads(const Scheduler *s);
// Instructions for one point, leaving out what is hoisted.
double point_cost(const Scheduler *s);
