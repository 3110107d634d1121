// Chooses a kernel's schedule, and estimates how long it then takes.
#include "passes/schedule/scheduler.h"

#include <math.h>

// Of the loads that also vary with one of `axes`.
static int bytes_varying_with(const Scheduler *s, int traversal, AxisSet axes) {
    ExprList nodes =
        walk_shallow(s->cx, traversal_roots(s->cx, s->kernel, s->schedule->inner, traversal));
    AxisSet fastest = AXIS_BIT(s->schedule->order[0]);
    int bytes = 0;
    EACH (node, nodes)
        if ((*node)->op == OP_LOAD && (*node)->axes & s->schedule->inner &&
            (*node)->axes & fastest && (*node)->axes & axes)
            bytes += dtype_size((*node)->dtype);
    return bytes;
}

int loaded_bytes(const Scheduler *s, int traversal) {
    return bytes_varying_with(s, traversal, s->schedule->inner);
}

int hoisted_loads(const Scheduler *s) {
    int count = 0;
    EACH (node, s->nodes)
        count += (*node)->op == OP_LOAD && (*node)->axes & AXIS_BIT(s->schedule->order[0]) &&
                 !((*node)->axes & s->schedule->inner) && (*node)->traversal == 0;
    return s->schedule->vector_outer ? count : 0;
}

enum { HOISTING = 8 };

// What does not vary along the fastest axis is computed once for `sharers` points.
static double shared_point_cost(const Scheduler *s, double sharers) {
    AxisSet fastest = AXIS_BIT(s->schedule->order[0]);
    double cost = 1;
    EACH (node, s->nodes) {
        AxisSet axes = (*node)->op == OP_REDUCE ? (*node)->all_axes : (*node)->axes;
        bool each = axes & fastest && axes & s->schedule->inner && (*node)->op != OP_SUM;
        cost += expr_cost(*node) * (each ? 1 : axes & s->schedule->inner ? 1 / sharers : 0);
    }
    return cost;
}

double point_cost(const Scheduler *s) {
    return shared_point_cost(s, HOISTING);
}

// What varies with the element but not along the inner side, for each of the points that share it.
static double hoisted_cost(const Scheduler *s, double rounds) {
    const Schedule *schedule = s->schedule;
    double cost = 0;
    EACH (node, s->nodes)
        if ((*node)->axes & AXIS_BIT(schedule->order[0]) && !((*node)->axes & schedule->inner) &&
            (*node)->traversal == 0)
            cost += expr_cost(*node);
    return schedule->vector_outer ? cost / (rounds * schedule->unroll) : 0;
}

static double wasted_bytes(const Scheduler *s, double points) {
    enum { FEWEST_APART = 8 };
    const Schedule *schedule = s->schedule;
    // An element that moves alone costs L2 about a sector, unless neighbouring threads share that.
    double apart =
        !s->axis_count
            ? 0
            : fmin(1, planned(s->cx, s->kernel->extent[schedule->order[0]]) / FEWEST_APART);
    double bytes = 0;
    EACH (access, s->accesses) {
        double step = planned_stride(s->cx, access->offset, schedule->order[0]) *
                      dtype_size(access->buffer->dtype);
        if (is_transposed(s->cx, s->kernel, s->accesses, access))
            bytes += 0.3 * access->bytes;
        else if (step >= SECTOR)
            bytes += access->bytes / dtype_size(access->buffer->dtype) * SECTOR *
                     (access->is_store ? MAX(apart, 0.5) : apart / 2);
    }
    // What a later traversal loads again often comes from L2.
    for (int traversal = 1; traversal < s->traversals && !schedule->resident; traversal++)
        bytes += 0.8 * points * loaded_bytes(s, traversal);
    return bytes;
}

static double registers_for(const Scheduler *s) {
    enum { WORKING = 24 };
    const Schedule *schedule = s->schedule;
    int states = 0, bytes = 0;
    EACH (node, s->nodes)
        states +=
            (*node)->op == OP_REDUCE && schedule->vector_outer ? reduce_state_bytes(*node) : 0;
    // A later traversal takes what all rows share from the cache as it needs it, and holds little.
    for (int traversal = 0; traversal < s->traversals && !schedule->staged; traversal++)
        bytes = MAX(bytes, bytes_varying_with(s, traversal,
                                              traversal ? ~schedule->inner : schedule->inner) *
                               schedule->unroll);
    return WORKING + (bytes + states + 4.0 * hoisted_loads(s)) * schedule->vector / 4;
}

// How much slower a kernel is for needing more registers than leave a multiprocessor enough
// threads.
static double crowding(const Scheduler *s) {
    enum { ROOMY = 80 };
    return fmax(1, registers_for(s) / ROOMY);
}

// The large blocks of a cluster of columns spend long merging, and few others run meanwhile.
static double waves_of_clusters(const Scheduler *s, double blocks) {
    const double usable = 0.85, merging = 2, packet = 0.65;
    const Schedule *schedule = s->schedule;
    if (schedule->cluster == 1 || !schedule->vector_outer)
        return 0;
    double fit = fmax(1, floor(REGISTERS / (registers_for(s) * schedule->inner_threads *
                                            schedule->outer_threads)));
    return ceil(blocks / (usable * fit * s->target.multiprocessors)) * MAX(s->traversals - 1, 1) *
           (merging + packet * schedule->unroll);
}

static double estimate(const Scheduler *s) {
    const double latency = 0.6, lone_speedup = 1.6;
    Context *cx = s->cx;
    const Schedule *schedule = s->schedule;
    double blocks = planned(cx, schedule_blocks(cx, s->kernel)), all = s->target.multiprocessors,
           busy = fmin(blocks, all);
    double points = planned(cx, kernel_extent(cx, s->kernel, kernel_axes(s->kernel)));
    double memory = (kernel_bytes(cx, s->kernel) + wasted_bytes(s, points)) /
                    (BYTES_PER_MICROSECOND * fmin(all, lone_speedup * busy));
    double repeats = s->traversals > 1 && (!schedule->resident || schedule->lean) ? 1.3 : 1;
    bool is_flat = !s->reduces && !schedule->vector_outer;
    double cost = shared_point_cost(s, is_flat ? MIN(schedule->vector, HOISTING) : HOISTING);
    double rounds = schedule->resident
                        ? 1
                        : s->traversals * ceil(planned(cx, schedule_steps(cx, s->kernel, true)) /
                                               (planned(cx, schedule->splits) * schedule->cluster *
                                                schedule->inner_threads * schedule->unroll));
    cost += hoisted_cost(s, rounds) + s->ragged_cost;
    double arithmetic = points * cost * repeats / (INSTRUCTIONS_PER_MICROSECOND * busy);
    // Blocks that meet wait for the slowest of them, and a cluster's cannot spread over the whole
    // GPU.
    double meetings =
        (schedule->cluster > 1 ? 1 : 0) + (s->reduces && !is_int(schedule->splits, 1) ? 1.5 : 0);
    if (schedule->cluster > 1 && !schedule->staged)
        memory *= schedule->cluster >= 8 ? 1.6 : 1.3;
    // Single elements keep too few bytes in flight.
    memory *= !s->reduces && schedule->vector == 1 ? 1.6 : 1;
    s->schedule->compute_bound = arithmetic > 1.1 * memory;
    memory *= crowding(s);
    return LAUNCH_TIME + meetings +
           fmax(fmax(memory, arithmetic), fmax(rounds * latency, waves_of_clusters(s, blocks))) +
           0.1 * fmin(memory, arithmetic);
}

// An upper bound of the tables in which threads combine their states, and of the staged packets.
// Tiles get what is left.
static double shared_bytes(const Scheduler *s) {
    enum { MOST_PADDING = 16, TABLES = 3 };
    const Schedule *schedule = s->schedule;
    int apart = schedule->vector_outer ? schedule->outer_threads : 1;
    int rows = WARP % apart || apart >= WARP ? schedule->inner_threads
                                             : MAX(1, schedule->inner_threads * apart / WARP);
    bool meets = rows > 1 || schedule->cluster > 1 || !is_int(schedule->splits, 1);
    double cells = schedule->outer_threads * (schedule->vector_outer ? schedule->vector : 1);
    double round = (double)schedule->inner_threads * schedule->unroll * schedule->vector;
    double bytes = schedule->staged ? 2 * round * schedule->outer_threads * loaded_bytes(s, 0) : 0,
           sums = 0;
    EACH (node, s->nodes)
        if ((*node)->op == OP_REDUCE && meets)
            bytes += (rows + 1 + schedule->cluster) *
                         (cells < WARP ? cells : cells + MOST_PADDING) * reduce_state_bytes(*node) +
                     TABLES * PACKET_BYTES;
    EACH (store, s->kernel->stores)
        if (store->mode == STORE_PARTIAL && schedule->outer_threads > 1)
            sums =
                fmax(sums, round * (schedule->outer_threads + 1) * dtype_size(store->value->dtype));
    return bytes + sums;
}

double choose_schedule(Context *cx, const Plan *plan, Kernel *kernel, AxisSet inner) {
    enum { MOST_TILE_BYTES = 40 << 10 };
    Schedule *schedule = &kernel->schedule;
    *schedule = (Schedule){.inner = inner,
                           .kept = schedule->kept,
                           .vector = 1,
                           .head = index_const(cx, 0),
                           .cluster = 1};
    Scheduler s = {.cx = cx,
                   .target = plan->target,
                   .kernel = kernel,
                   .schedule = schedule,
                   .accesses = kernel_accesses(cx, kernel),
                   .nodes = kernel_nodes(cx, kernel, 0),
                   .reduces = inner != 0};
    s.axis_count = order_axes(cx, kernel, s.accesses, schedule->order);
    EACH (store, kernel->stores)
        s.has_partial_sums |= store->mode == STORE_PARTIAL;
    (s.reduces ? choose_reduction_sides : choose_map_sides)(&s);
    s.forced = forced_for(cx, plan, kernel);
    choose_vector(&s);
    s.traversals = traversal_count(cx, kernel, schedule->inner);
    if (!choose_threads(&s))
        return -1;
    double room = s.target.shared_bytes - shared_bytes(&s);
    if (room < 0)
        return plan->overrides.count
                   ? choose_schedule(cx, &(Plan){.target = plan->target}, kernel, inner)
                   : -1;
    // A traversal that loads an operand again turns it through a tile of its own.
    schedule->tile_bytes = (int)fmin(MOST_TILE_BYTES, room / MAX(s.traversals, 1));
    if (schedule->preset == PRESET_ROW && !is_int(schedule->splits, 1))
        schedule->preset = PRESET_SPLIT_ROW;
    return estimate(&s);
}
