// The cost model: pure functions of a kernel's counts, its schedule and the target's rates.
#include "ir/dots.h"
#include "passes/schedule/scheduler.h"

int threads_that_fit(const Workload *work) {
    enum { WORKING = 16 }; // registers, for kernels that ptxas is told to fit
    const Schedule *schedule = work->s->schedule;
    int registers =
        (schedule->lean ? work->lean_bytes : work->held_bytes) * schedule->unroll / 4 + WORKING;
    return MIN(LARGEST_BLOCK + BLOCK / 2, REGISTERS / ((registers + 7) / 8 * 8));
}

// The words of one round's loads, or of what later traversals keep of them.
static double held_words(const Workload *work) {
    const Schedule *schedule = work->s->schedule;
    int bytes = !schedule->resident ? work->packet_bytes
                : schedule->lean    ? work->lean_bytes
                                    : work->held_bytes;
    return bytes / 4.0 * schedule->unroll;
}

// That a multiprocessor runs at once. The registers follow those that NVRTC 13.0 gave 1,000
// kernels, within about a fifth.
static double blocks_that_fit(const Workload *work) {
    enum { MOST_BLOCKS = 32 };
    const Target *target = work->s->target;
    const Schedule *schedule = work->s->schedule;
    const Counts *counts = &work->counts;
    double staged = schedule->staged ? held_words(work) : 0;
    double tiled = counts->tiles * schedule->vector * schedule->unroll;
    double loading = schedule->unroll * work->s->packing.loads + tiled;
    double registers = 12 + 0.75 * sqrt(counts->operations * schedule->unroll) +
                       counts->state_words +
                       0.5 * (held_words(work) - staged + counts->hoisted_words + loading);
    double shared = sizeof(float) * (staged + tiled);
    double room = fmin(REGISTERS / (8 * ceil(registers / 8)), target->shared_bytes / (shared + 1));
    return clamp(fmin(room, target->threads_per_multiprocessor) / block_threads(schedule),
                 MAX(1, schedule->occupancy), MOST_BLOCKS);
}

// The blocks of the busiest multiprocessor, which sets the time. A cluster stays within one group
// of them, so some are left over: clusters of 16 find 112 of an H200's 132.
static double busiest(const Scheduler *s, double blocks) {
    int cluster = s->schedule->cluster;
    return ceil(blocks / (MAX(1, (s->target->multiprocessors + 1) / cluster - 1) * cluster));
}

int occupancy_of_one_wave(const Workload *work, double blocks) {
    double most = busiest(work->s, blocks);
    bool fits =
        most <= blocks_that_fit(work) && most * block_threads(work->s->schedule) <= LARGEST_BLOCK;
    return most > 1 && fits ? (int)most : 0;
}

// The terms of memory, as microseconds. `all` is the time of the kernel's own bytes.
static Terms count_memory(const Workload *work, double all, double resident_blocks) {
    enum { LINE = 128 };
    const Scheduler *s = work->s;
    const Schedule *schedule = s->schedule;
    const Counts *counts = &work->counts;
    double each = bytes_as_time(s->target, 1);
    double round = schedule->inner_threads * schedule->unroll;
    bool is_column = schedule->vector_outer;
    int across = is_column ? schedule->outer_threads : schedule->inner_threads;
    double sharing = across < (is_column ? counts->outer_steps : work->inner)
                         ? (double)LINE / (across * schedule->vector * counts->element_bytes)
                         : 0;
    // An operand that no tile serves moves element by element.
    bool lacks_tiles =
        is_column && (round < SHORTEST_TILE ||
                      4 * round * across * schedule->vector * counts->tiles > MOST_TILE_BYTES);
    // Registers that a thread cannot do without, over those that it has in the largest block.
    double crowding =
        (counts->state_words + counts->hoisted_words + (schedule->staged ? 0 : held_words(work))) *
        LARGEST_BLOCK / REGISTERS;
    double share = block_threads(schedule) * MAX(1.0, schedule->occupancy) / LARGEST_BLOCK;
    bool cluster_reloads = schedule->cluster > 1 && !schedule->resident;
    return (Terms){.crowded = all * fmax(0, crowding - 0.5),
                   .spilled = all * fmax(0, crowding * share - 0.5),
                   .revisited = all * (s->traversals > 1 && (is_column || cluster_reloads)),
                   .left_dirty = each * fmin(counts->written_bytes, 0.5 * s->target->cache_bytes),
                   .read = each * (counts->read_bytes + counts->strided_bytes +
                                   (schedule->resident ? 0 : counts->reloaded_bytes) +
                                   (lacks_tiles ? SECTOR * counts->turned_elements : 0)),
                   .written = each * counts->written_bytes,
                   .atomics = each * counts->atomic_bytes,
                   .rewritten = each * s->packing.rewritten_bytes,
                   .turned = each * counts->turned_elements * LINE /
                             (is_column ? fmin(round, work->inner) : schedule->outer_threads),
                   .narrow = all * sharing,
                   .drifting = schedule->resident ? 0 : all * sharing,
                   .narrower = all * fmax(0, sharing / 2 - 1),
                   .clustered = is_column && s->traversals > 1 ? all * log2(schedule->cluster) : 0,
                   .lonely = all / resident_blocks};
}

static Terms count_terms(const Workload *work, Grid grid) {
    const Scheduler *s = work->s;
    const Schedule *schedule = s->schedule;
    const Counts *counts = &work->counts;
    double sharers = grid.splits * schedule->cluster, blocks = grid.blocks * sharers * counts->kept;
    double threads = block_threads(schedule), down = schedule->inner_threads * sharers;
    double turns = ceil(counts->outer_steps / (grid.blocks * schedule->outer_threads)),
           packets = ceil(work->inner / down), rounds = ceil(packets / schedule->unroll);
    double most = busiest(s, blocks), fit = fmin(most, blocks_that_fit(work));
    double waves = most / fit, passes = ceil(waves) * turns;
    double moved = bytes_as_time(s->target, counts->read_bytes + counts->written_bytes);
    Terms t = count_memory(work, moved, fit);
    t.idle = moved * fmax(0, s->target->multiprocessors / blocks - 1);
    t.launch = 1;
    t.partial_rows = bytes_as_time(s->target, counts->partial_bytes * grid.blocks);
    t.first_wave = fit * threads / s->target->threads_per_multiprocessor;
    t.code = schedule->unroll * counts->operations + counts->hoisted;
    t.last_round = moved / (waves * turns * rounds);

    int lanes = MIN(schedule->inner_threads,
                    schedule->vector_outer ? MAX(1, WARP / schedule->outer_threads) : WARP);
    bool has_table = s->reduces && (schedule->inner_threads > lanes || sharers > 1);
    t.barriers = has_table * MAX(1, s->traversals - 1);
    t.shuffles = counts->state_words * log2(lanes);
    t.cluster = schedule->cluster > 1 ? t.barriers : 0;
    t.cluster_size = threads * log2(schedule->cluster);
    t.ticket = s->reduces && grid.splits > 1;
    t.last_merge = t.ticket * grid.splits * counts->state_words / schedule->inner_threads;

    t.threads = most * threads * turns / s->target->rates.instructions;
    double each_packet = most / blocks * work->inner * work->outer / s->target->rates.instructions;
    bool recomputes = s->traversals > 1 && (!schedule->resident || schedule->lean);
    t.operations = each_packet * counts->operations;
    t.recomputed = each_packet * counts->first_operations * recomputes;
    t.hoisted = t.threads * (counts->hoisted + 2 * counts->hoisted_words);
    t.loads = each_packet * s->packing.loads;
    t.ragged = each_packet * schedule->vector * s->ragged_cost;
    t.tiled = each_packet * schedule->vector * counts->tiles;
    t.rounds = schedule->resident ? 0 : t.threads * rounds * s->traversals;
    t.tables = t.threads * counts->state_words * has_table;

    t.blocks = blocks;
    t.waits = passes * rounds * (schedule->resident ? 1 : s->traversals);
    t.cluster_waits = s->traversals > 1 ? (passes - 1) * t.cluster : 0;
    t.serial = passes * (packets * counts->operations + counts->hoisted);
    t.serial_loads = passes * packets * s->packing.loads;
    t.looped_loads = schedule->resident ? 0 : t.serial_loads;
    t.posts = passes * (schedule->cluster > 1) * schedule->cluster * counts->state_words *
              schedule->outer_threads;
    return t;
}

Estimate estimate(const Workload *work, Grid grid) {
    Estimate e = {.terms = count_terms(work, grid)};
#define COST(name, kind, weight) e.by_kind[TIME_##kind] += e.terms.name *= (weight);
#include "ir/terms.def"
    // The 4-norm is the longest of them, and somewhat more where another is nearly as long.
    double sum = 0;
    for (int kind = TIME_MEMORY; kind < TIME_COUNT; kind++)
        sum += e.by_kind[kind] * e.by_kind[kind] * e.by_kind[kind] * e.by_kind[kind];
    e.total = e.by_kind[TIME_LAUNCH] + e.by_kind[TIME_MEETINGS] + sqrt(sqrt(sum));
    return e;
}

// Each of a few blocks gets only so much of memory's speed.
bool is_compute_bound(const Target *target, const Estimate *e, double blocks) {
    const Terms *t = &e->terms;
    return t->operations + t->recomputed + t->hoisted + t->ragged >
           (t->read + t->written + t->turned) *
               fmax(1, target->multiprocessors / (target->rates.lone_speedup * blocks));
}

double instructions_as_bytes(const Target *target, double instructions) {
    return instructions * target->rates.bytes / target->rates.instructions;
}

double bytes_as_time(const Target *target, double bytes) {
    return bytes / (target->rates.bytes * target->multiprocessors);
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
