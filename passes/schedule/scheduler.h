// The parts of scheduling. Rules or the cost model propose a schedule, the user's clauses override
// it, and it is then made legal and estimated.
#pragma once

#include "ir/scalar.h"
#include "passes/schedule/schedule.h"

#include <math.h>

enum { SECTOR = 32 }; // the fewest bytes that L2 moves
enum { BLOCK = 256, LARGEST_BLOCK = 1024, LARGEST_UNROLL = 32 };
enum { BYTES_IN_FLIGHT = 64 }; // for each thread: enough to cover the latency of memory

// How well the accesses suit a vector.
typedef struct {
    double cost;            // instructions for a point, where an access weighs more than arithmetic
    double loads;           // instructions for a packet
    double rewritten_bytes; // once for each store that a packet takes beyond the first
    bool is_perfect;        // all are whole packets
} Packing;

typedef struct {
    Context *cx;
    const Target *target;
    Kernel *kernel;
    Schedule *schedule;
    AccessList accesses;
    ExprList nodes;
    int axis_count, traversals;
    int interleaved_rows; // that share the sectors of some operand; zero where none do
    double ragged_cost;   // instructions for each point, beyond those of whole packets
    Packing packing;
    bool reduces, has_partial_sums;
} Scheduler;

// What the cost model counts of a kernel, whatever its threads.
typedef struct {
    double read_bytes, written_bytes, turned_elements;
    double strided_bytes, reloaded_bytes; // in sectors of lone elements, and by later traversals
    double partial_bytes, atomic_bytes;   // that each block leaves as sums, and that are added
    double outer_steps, kept;             // that blocks divide
    double operations, first_operations;  // for a packet: in all, and in the first traversal
    double hoisted, state_words;          // for a thread
    int hoisted_words, element_bytes, tiles;
} Counts;

// How a schedule's blocks divide the work.
typedef struct {
    double blocks, splits; // along the outer side, and along the inner one for each cluster
} Grid;

// The work to be shared out, once the vector is known.
typedef struct {
    const Scheduler *s;
    Expr *inner_steps;
    double inner, outer; // steps, as planned
    double threads;      // that fill the GPU
    int packet_bytes;    // that one packet loads in the first traversal
    int unroll;          // that keeps enough loads in flight
    // For one packet: the registers' bytes with results held, and with only loads.
    int held_bytes, lean_bytes;
    int room, lean_room; // the most packets that a thread can so hold
    bool can_stage, stages_results;
    double splits; // blocks that should share the inner side through memory; zero for one
    Counts counts;
} Workload;

static inline int floor_power_of_two(double n) {
    return n < 2 ? 1 : 1 << (int)log2(fmin(n, 1 << 30));
}

static inline int clamp(double n, int least, int most) {
    return (int)fmax(least, fmin(n, most));
}

// choose.c
// Sets the schedule and the estimate of a kernel whose reductions all run over `inner`. False where
// no schedule fits.
bool choose_schedule(Context *cx, const Plan *plan, Kernel *kernel, AxisSet inner);

// sides.c
// Sets the preset and the side along which packets run; a map also picks its inner side.
void choose_sides(Scheduler *s);

// vectorize.c
// Sets the vector, to `forced` if that is above zero, and the head. It may also shrink the inner
// side of a map to one axis.
void choose_vector(Scheduler *s, int forced);

// candidates.c
// Takes the candidate with the least estimate, or that of this rank. Returns the workload's splits.
double rank_candidates(const Workload *work, int rank);

// threads*.c, whose numbers come from sweeps on an H100
Workload propose_threads(const Scheduler *s, int rank);
// Returns the workload's splits.
double threads_for_rows(const Workload *work);
// The threads for `steps` that waste least and come nearest to `wanted` packets each, or zero.
int threads_for(double steps, int wanted, int room, int fewest, int most);
// Fewer packets for each thread, where that is what fills the GPU.
int unroll_to_fill(const Workload *work);

// products.c
// The kernel with several dot products at each point, and with its preset, `dots` and `kept` set.
Kernel *block_products(Context *cx, const Plan *plan, const Kernel *kernel);
// False where the rules for any other reduction serve better.
bool threads_for_products(const Workload *work);

// overrides.c
// The numbers that the user's clauses fix for the kernel. The others are -1 or NULL.
Schedule forced_numbers(Context *cx, const Plan *plan, const Kernel *kernel);
// Applies them, and refits the numbers that were proposed to go with them.
void override_schedule(const Workload *work, const Schedule *forced);

// legalize.c
// Moves each number to one that works, and derives those that are unset. False where none fit.
bool make_legal(const Workload *work);

// counts.c
// The bytes that one point of the inner side loads in a traversal.
int loaded_bytes(const Scheduler *s, int traversal);
// The loads that vary along the packet but not along the inner side.
int hoisted_loads(const Scheduler *s);
// Instructions for one point: its arithmetic, and what its accesses cost beyond whole packets.
double point_cost(const Scheduler *s);
double ragged_cost(const Scheduler *s);
Packing count_packing(const Scheduler *s);
Counts count_work(const Scheduler *s);

// cost.c
// How many threads a multiprocessor has registers for, at the schedule's unroll.
int threads_that_fit(const Workload *work);
// The blocks that a multiprocessor must hold for all to run at once. Zero where that is one, or
// would leave them too few registers.
int occupancy_of_one_wave(const Workload *work, double blocks);
// Of the workload's schedule as it stands.
Estimate estimate(const Workload *work, Grid grid);
bool is_compute_bound(const Target *target, const Estimate *e, double blocks);

// reductions.c
// An argmax of a softmax over a positive cost becomes one traversal. False where there is none.
bool rewrite_argmax_exp(Context *cx, Kernel *kernel);
// Online softmax: a maximum and the sum of exponentials below it become one traversal.
bool rewrite_exponential_sums(Context *cx, Kernel *kernel);
// Moments become a mean and then a sum of squared deviations, for rows that stay in registers.
bool rewrite_moments(Context *cx, Kernel *kernel);
// Whether `e` is sum(exp(x - max(x))), which is NaN or from 1 to the count of its terms.
bool is_softmax_sum(Context *cx, const Expr *e);

// skip_loads.c
void skip_loads(Context *cx, Kernel *kernel, int fastest);

// stencil.c
// How many loads make up each point's window; zero unless they are many and neighbours share them.
int stencil_loads(Context *cx, const Kernel *kernel, const int *order);
// The same stores with several neighbouring points at each of the kernel's, or NULL where they
// would share no loads. `order` lists the axes, fastest first.
Kernel *block_stencil(Context *cx, const Plan *plan, const Kernel *kernel, const int *order);

// split_selects.c
// `whole`, which realizes `kernel`, or a kernel for each of its cases where those are faster.
Realized split_selects(Context *cx, const Plan *plan, const Kernel *kernel, const int *order,
                       Realized whole);
