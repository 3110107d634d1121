// The cost model: pure functions of a kernel, its schedule and the target's rates.
#include "ir/dots.h"
#include "passes/schedule/scheduler.h"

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

// Whether most warps meet neither end of a row.
static bool has_long_rows(const Scheduler *s) {
    enum { LONG_ROW = 128 };
    return planned(s->cx, s->kernel->extent[s->schedule->order[0]]) >= LONG_ROW;
}

// Narrow accesses to a wide packet leave gaps between neighbouring threads. Along a long row, loads
// of less than a word each lose nothing until a warp's span exceeds one line.
static double gap_factor(const Scheduler *s, const Access *access, int width) {
    enum { WORD = 4 };
    double span = (double)s->schedule->vector / MAX(width, 1);
    if (access->is_store)
        return 2 * sqrt(span);
    if (width && has_long_rows(s))
        span = fmax(1, span * MIN(width * dtype_size(access->buffer->dtype), WORD) / WORD);
    return sqrt(span);
}

// Instructions for one point, where a memory access weighs more than arithmetic does.
double vector_cost(const Scheduler *s, bool *is_perfect) {
    enum { ACCESS = 12, THREAD = 8, REDUCING_THREAD = 12 };
    Context *cx = s->cx;
    const Schedule *schedule = s->schedule;
    Mapping mapping;
    mapping_init(cx, &mapping, s->kernel);
    double vector = schedule->vector,
           cost = (s->reduces && has_long_rows(s) ? REDUCING_THREAD : THREAD) / vector;
    AxisSet side = schedule->vector_outer ? schedule_outer(s->kernel) : schedule->inner,
            fastest = AXIS_BIT(schedule->order[0]);
    bool has_two_ends = packets_straddle(cx, s->kernel);
    *is_perfect = is_int(mapping.valid, 1);
    EACH (access, s->accesses) {
        if (is_transposed(cx, s->kernel, s->accesses, access))
            continue;
        if (has_two_ends && !access->is_store && !(access->offset->axes & fastest)) {
            cost += ACCESS / vector + 1;
            continue;
        }
        Expr *offset = substitute(&mapping.substitution, access->offset);
        int width = offset->axes & BY_ELEMENT
                        ? access_width(cx, access->buffer, offset, predicate_of_offset(cx, offset),
                                       schedule->vector)
                        : schedule->vector;
        Run run = width || access->is_store
                      ? (Run){0}
                      : run_of_load(cx, access->buffer, offset, schedule->vector);
        if (run.length) {
            cost += ACCESS * ((double)run.length / run.width + vector - run.count) / vector;
            *is_perfect = false;
            continue;
        }
        double share = offset->axes & BY_INNER || !schedule->vector_outer ? 1 : 0.25;
        double gaps =
            width < vector && is_major(s->accesses, access) ? gap_factor(s, access, width) : 1;
        cost += share * ACCESS * gaps / MAX(width, 1) + (width ? 0 : share * 2);
        *is_perfect &=
            width >= MIN(schedule->vector, PACKET_BYTES / dtype_size(access->buffer->dtype));
    }
    bool straddles = side != fastest && index_alignment(cx, s->kernel->extent[schedule->order[0]],
                                                        schedule->vector) < vector;
    EACH (node, s->nodes)
        if ((*node)->axes & side && !((*node)->axes & fastest))
            cost += expr_cost(*node) / (has_two_ends ? vector / 2 : straddles ? 1 : vector);
    double points = planned(cx, kernel_extent(cx, s->kernel, side)),
           steps = planned(cx, schedule_steps(cx, s->kernel, !schedule->vector_outer));
    // The packets at a ragged edge move element by element, and hold up their warp.
    return is_int(mapping.valid, 1)
               ? cost
               : cost * steps * vector / points + 1 + ACCESS * fmin(1, 32 / steps);
}

// Instructions for one point that whole packets would not need. A gather finds each address anew,
// and a warp that meets the ragged edge of a row makes each access again, element by element.
double ragged_cost(const Scheduler *s) {
    enum { ELEMENT = 6 };
    Context *cx = s->cx;
    const Schedule *schedule = s->schedule;
    Mapping mapping;
    mapping_init(cx, &mapping, s->kernel);
    double steps = planned(cx, schedule_steps(cx, s->kernel, !schedule->vector_outer));
    double edges = is_int(mapping.valid, 1) || schedule->vector == 1 ? 0 : fmin(1, WARP / steps);
    double cost = 0;
    EACH (access, s->accesses) {
        if (!(access->offset->axes & AXIS_BIT(schedule->order[0])))
            continue;
        double stride = planned_stride(cx, access->offset, schedule->order[0]);
        bool walks = access->offset->axes & schedule->inner;
        if (walks && !stride && access->offset->has & HAS_LOAD)
            cost += 2 * ELEMENT;
        else if (walks && stride != 1 && !is_transposed(cx, s->kernel, s->accesses, access))
            cost += ELEMENT;
        else
            cost += ELEMENT * edges;
    }
    return cost;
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
            bytes += s->target->rates.transposed * access->bytes;
        else if (step >= SECTOR)
            bytes += access->bytes / dtype_size(access->buffer->dtype) * SECTOR *
                     (access->is_store ? MAX(apart, 0.5) : apart / 2);
    }
    // What a later traversal loads again often comes from L2.
    for (int traversal = 1; traversal < s->traversals && !schedule->resident; traversal++)
        bytes += s->target->rates.reloaded * points * loaded_bytes(s, traversal);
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

int threads_that_fit(const Workload *work) {
    enum { WORKING = 16 }; // registers, for kernels that ptxas is told to fit
    const Schedule *schedule = work->s->schedule;
    int registers =
        (schedule->lean ? work->lean_bytes : work->held_bytes) * schedule->unroll / 4 + WORKING;
    return MIN(LARGEST_BLOCK + BLOCK / 2, REGISTERS / ((registers + 7) / 8 * 8));
}

// The large blocks of a cluster of columns spend long merging, and few others run meanwhile.
static double waves_of_clusters(const Scheduler *s, double blocks) {
    const Rates *rates = &s->target->rates;
    const Schedule *schedule = s->schedule;
    if (schedule->cluster == 1 || !schedule->vector_outer)
        return 0;
    double fit = fmax(1, floor(REGISTERS / (registers_for(s) * schedule->inner_threads *
                                            schedule->outer_threads)));
    return ceil(blocks / (rates->cluster_share * fit * s->target->multiprocessors)) *
           MAX(s->traversals - 1, 1) *
           (rates->cluster_merge + rates->cluster_packet * schedule->unroll);
}

Estimate estimate(const Scheduler *s, bool *is_compute_bound) {
    const Rates *rates = &s->target->rates;
    Context *cx = s->cx;
    const Schedule *schedule = s->schedule;
    double blocks = planned(cx, schedule_blocks(cx, s->kernel)), all = s->target->multiprocessors,
           busy = fmin(blocks, all);
    double points = planned(cx, kernel_extent(cx, s->kernel, kernel_axes(s->kernel)));
    double memory = (kernel_bytes(cx, s->kernel) + wasted_bytes(s, points)) /
                    (rates->bytes * fmin(all, rates->lone_speedup * busy));
    double repeats =
        s->traversals > 1 && (!schedule->resident || schedule->lean) ? rates->recomputing : 1;
    bool is_flat = !s->reduces && !schedule->vector_outer;
    double cost = shared_point_cost(s, is_flat ? MIN(schedule->vector, HOISTING) : HOISTING);
    double rounds = schedule->resident
                        ? 1
                        : s->traversals * ceil(planned(cx, schedule_steps(cx, s->kernel, true)) /
                                               (planned(cx, schedule->splits) * schedule->cluster *
                                                schedule->inner_threads * schedule->unroll));
    // One instruction of the tensor cores does for a whole tile.
    cost /= schedule->preset == PRESET_MMA ? 2 * MMA_SIDE : 1;
    cost += hoisted_cost(s, rounds) + s->ragged_cost;
    double arithmetic = points * cost * repeats / (rates->instructions * busy);
    // Blocks that meet wait for the slowest of them, and a cluster's cannot spread over the whole
    // GPU.
    double meetings = (schedule->cluster > 1 ? rates->cluster_meeting : 0) +
                      (s->reduces && !is_int(schedule->splits, 1) ? rates->memory_meeting : 0);
    if (schedule->cluster > 1 && !schedule->staged)
        memory *= schedule->cluster >= 8 ? rates->large_cluster : rates->small_cluster;
    // Single elements keep too few bytes in flight.
    memory *= !s->reduces && schedule->vector == 1 ? rates->single_elements : 1;
    *is_compute_bound = arithmetic > 1.1 * memory;
    memory *= fmax(1, registers_for(s) / rates->roomy_registers);
    double latency = fmax(rounds * rates->latency, waves_of_clusters(s, blocks));
    return (Estimate){rates->launch + meetings + fmax(fmax(memory, arithmetic), latency) +
                          rates->overlap * fmin(memory, arithmetic),
                      rates->launch,
                      meetings,
                      memory,
                      arithmetic,
                      latency};
}

double instructions_as_bytes(const Target *target, double instructions) {
    return instructions * target->rates.bytes / target->rates.instructions;
}

double launch_as_bytes(const Target *target) {
    return target->rates.launch * target->rates.bytes * target->multiprocessors;
}

// A launch has the registers of its hungriest part, which would slow a long part.
bool is_brief(Context *cx, const Target *target, const Kernel *kernel) {
    return kernel->kind == KERNEL_LOOPS && kernel->schedule.cluster == 1 &&
           kernel_bytes(cx, kernel) < 4 * launch_as_bytes(target);
}

// The same work on other tensors, as an optimizer does, needs the same registers.
static bool are_alike(Context *cx, const Kernel *a, const Kernel *b) {
    return a->kind == KERNEL_LOOPS && b->kind == KERNEL_LOOPS && a->schedule.preset == PRESET_MAP &&
           b->schedule.preset == PRESET_MAP && a->stores.count == b->stores.count &&
           kernel_cost(cx, a) == kernel_cost(cx, b) &&
           kernel_loads(cx, a).count == kernel_loads(cx, b).count;
}

bool can_share_grid(Context *cx, const Target *target, const Kernel *a, const Kernel *b) {
    const Schedule *first = &a->schedule, *second = &b->schedule;
    if (block_threads(first) != block_threads(second))
        return false;
    // Sibling products are alike, whatever their sizes.
    if (first->dots || second->dots)
        return first->dots && second->dots && first->preset == second->preset &&
               first->cluster == 1 && second->cluster == 1;
    return (is_brief(cx, target, a) && is_brief(cx, target, b)) || are_alike(cx, a, b);
}

bool uses_mma(const Target *target, const ProductShape *shape) {
    return shape->may_use_mma && shape->rows > 1 && target->arch >= 80 &&
           dtype_size(shape->dtype) == 2;
}

bool beats_library(const Target *target, const ProductShape *shape) {
    const Rates *rates = &target->rates;
    bool has_mma = uses_mma(target, shape);
    double all = target->multiprocessors, weights = shape->columns * shape->depth;
    double bytes = weights * dtype_size(shape->dtype), source = shape->source_share * bytes;
    double library = rates->library_launch + bytes / (rates->bytes * all);
    if (source > 0)
        library += rates->launch + (source + bytes) / (rates->bytes * all);
    // Tensor cores' blocks do not share a column.
    double busy =
        has_mma ? fmin(all, ceil(shape->columns / MMA_SIDE) * ceil(shape->rows / BLOCK_ROWS)) : all;
    // Their limit is that each block loads all its rows, which is counted as instructions.
    double instructions = has_mma ? 5 * ceil(shape->rows / MMA_SIDE) : 3 * shape->rows + 2;
    instructions *= shape->dtype == DT_F64 ? 4 : 1;
    double memory =
        (source > 0 ? source : bytes) / (rates->bytes * fmin(all, rates->lone_speedup * busy));
    return (has_mma || shape->rows <= MMA_SIDE) &&
           rates->launch + fmax(memory, weights * instructions / (rates->instructions * busy)) <
               library;
}
