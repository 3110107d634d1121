// What every family of presets starts from and ends with, and the layout of maps.
#include "passes/schedule/threads.h"

enum {
    BYTES_IN_FLIGHT = 64, // for each thread: enough to cover the latency of memory
    HELD_BYTES = 160,     // that a thread can keep in registers and still leave room for others
    LARGEST_UNROLL = 8,
    WORKING_REGISTERS = 16, // that a thread needs beside what it holds
};

// Whether all that is held can wait in shared memory: whole 16-byte loads, and narrow results.
static bool fits_stage(const Scheduler *s, HeldList held) {
    EACH (it, held) {
        const Expr *e = it->value;
        bool is_whole =
            dtype_size(e->dtype) * s->schedule->vector == PACKET_BYTES && it->first == 0;
        if (e->op == OP_LOAD ? !is_whole || e->args[0]->has & HAS_LOAD
                             : !is_whole || !is_narrow(e->dtype))
            return false;
    }
    return held.count && s->target.arch >= 80 && !s->has_partial_sums;
}

static Workload workload_of(Scheduler *s) {
    Context *cx = s->cx;
    const Schedule *schedule = s->schedule;
    int vector = schedule->vector, sums = 0;
    Workload work = {s, schedule_steps(cx, s->kernel, true)};
    work.inner = planned(cx, work.inner_steps);
    work.outer = planned(cx, schedule_steps(cx, s->kernel, false)) *
                 planned(cx, kernel_extent(cx, s->kernel, schedule->kept));
    work.threads = (double)s->target.multiprocessors * LARGEST_BLOCK;
    work.packet_bytes = MAX(loaded_bytes(s, 0), 1) * vector;
    double instructions = point_cost(s) * vector;
    work.unroll = floor_power_of_two(
        clamp(fmin((double)BYTES_IN_FLIGHT / work.packet_bytes, 600 / instructions), 1,
              vector > 2 ? 4 : LARGEST_UNROLL));
    EACH (store, s->kernel->stores)
        sums += store->mode == STORE_PARTIAL ? dtype_size(store->value->dtype) * vector : 0;
    HeldList results = {0}, loads = {0};
    if (s->traversals > 1) {
        results = held_values(cx, s->kernel, schedule->inner, false);
        loads = held_values(cx, s->kernel, schedule->inner, true);
    }
    work.held_bytes = MAX(MAX(held_bytes(results) * vector, work.packet_bytes) + sums, 4);
    work.lean_bytes = MAX(MAX(held_bytes(loads) * vector, work.packet_bytes) + sums, 4);
    double budget = s->has_partial_sums ? 1.25 * HELD_BYTES : HELD_BYTES;
    work.room =
        clamp(budget / work.held_bytes, 1, vector > 2 ? LARGEST_UNROLL : 2 * LARGEST_UNROLL);
    work.lean_room =
        clamp(budget / work.lean_bytes, 1, vector > 2 ? LARGEST_UNROLL : 2 * LARGEST_UNROLL);
    work.stages_results = fits_stage(s, results) && work.held_bytes <= work.packet_bytes;
    work.can_stage = work.stages_results || fits_stage(s, loads);
    return work;
}

int threads_for(double steps, int wanted, int room, int fewest, int most) {
    double least = INFINITY;
    int best = 0;
    for (int threads = fewest; threads <= most;
         threads = threads < WARP ? 2 * threads : threads + WARP) {
        double unroll = ceil(steps / threads), waste = unroll * threads / steps - 1;
        double loss = 4 * waste + 0.5 * fabs(log2(unroll / wanted)) + (threads > WARP ? 0.2 : 0) +
                      (threads > BLOCK ? 0.3 * log2((double)threads / BLOCK) : 0) +
                      (threads < 8 ? 0.5 * log2(8.0 / threads) : 0);
        if (unroll <= room && loss < least) {
            least = loss;
            best = threads;
        }
    }
    return best;
}

int unroll_to_fill(const Workload *work) {
    return MIN(work->unroll, floor_power_of_two(work->inner * work->outer / work->threads));
}

static void threads_for_tile(const Workload *work) {
    enum { SIDE = 64 };
    Schedule *schedule = work->s->schedule;
    const Forced *forced = &work->s->forced;
    schedule->outer_threads =
        pick(forced->outer, fmin(MIN(SIDE / schedule->vector, WARP),
                                 (double)ceil_power_of_two((int64_t)work->outer)));
    schedule->inner_threads =
        pick(forced->inner, fmin((double)BLOCK / schedule->outer_threads,
                                 (double)ceil_power_of_two((int64_t)work->inner)));
    int tiles = 0;
    EACH (access, work->s->accesses)
        tiles += is_transposed(work->s->cx, work->s->kernel, work->s->accesses, access);
    int width = work->inner > SIDE / 2.0 && tiles <= 2 &&
                        work->packet_bytes * SIDE <= 2 * BYTES_IN_FLIGHT * schedule->inner_threads
                    ? SIDE
                    : SIDE / 2;
    schedule->unroll =
        pick(forced->unroll, ceil(fmin(width, work->inner) / schedule->inner_threads));
}

// A short inner side, such as 7 x 7 pixels, is divided evenly so that no block is nearly idle.
static void fit_short_side(const Workload *work) {
    Schedule *schedule = work->s->schedule;
    int wanted = schedule->unroll, threads = block_threads(schedule);
    double least = INFINITY;
    for (int down = schedule->inner_threads; down >= 1 && is_const(work->inner_steps); down /= 2) {
        for (int unroll = wanted; unroll <= wanted + wanted / 4; unroll++) {
            double round = down * unroll, across = (double)threads / down;
            double loss = ceil(work->inner / round) * round / work->inner *
                          ceil(work->outer / across) * across / work->outer;
            if (loss * 1.1 < least) {
                least = loss;
                schedule->inner_threads = down;
                schedule->outer_threads = threads / down;
                schedule->unroll = unroll;
            }
        }
    }
}

static void threads_for_map(const Workload *work) {
    Schedule *schedule = work->s->schedule;
    const Forced *forced = &work->s->forced;
    // With nothing to wait for, a full multiprocessor needs only one packet in flight for each
    // thread.
    int unroll =
        MIN(unroll_to_fill(work), floor_power_of_two((double)PACKET_BYTES / work->packet_bytes));
    // A block of a stencil needs many registers, so small groups of threads fit more of them.
    if (schedule->vector_outer && work->s->kernel->is_blocked) {
        schedule->outer_threads = pick(forced->outer, fmin(work->outer, WARP / 2.0));
        schedule->inner_threads =
            pick(forced->inner, floor_power_of_two(BLOCK / 2.0 / schedule->outer_threads));
        schedule->unroll = pick(forced->unroll, 1);
        return;
    }
    if (schedule->vector_outer) {
        int across = work->outer <= WARP
                         ? (int)work->outer
                         : threads_for(work->outer / ceil(work->outer / 64), 1, 8, 8, 64);
        schedule->outer_threads = pick(forced->outer, across);
        schedule->unroll =
            pick(forced->unroll,
                 clamp(fmin(work->inner, work->inner * work->outer / work->threads), 1,
                       clamp(2.0 * BYTES_IN_FLIGHT / work->packet_bytes, 1, MAX(work->unroll, 4))));
        schedule->inner_threads =
            pick(forced->inner, floor_power_of_two(fmin((double)BLOCK / schedule->outer_threads,
                                                        ceil(work->inner / schedule->unroll))));
        if (!forced->outer && schedule->inner_threads * across < BLOCK / 2)
            schedule->outer_threads = BLOCK / schedule->inner_threads;
        if (!forced->inner && !forced->outer && !forced->unroll)
            fit_short_side(work);
        return;
    }
    bool has_rows = work->outer > 1 && work->inner < 4 * BLOCK * unroll;
    schedule->inner_threads = pick(
        forced->inner, has_rows ? threads_for(work->inner, unroll, 4 * unroll, 1, BLOCK) : BLOCK);
    schedule->unroll =
        pick(forced->unroll,
             has_rows ? fmin(ceil(work->inner / schedule->inner_threads), 2 * unroll) : unroll);
    schedule->outer_threads = pick(forced->outer, MAX(1, BLOCK / schedule->inner_threads));
}

// Shuffles need whole warps, and a power of two or whole warps along a row.
static void make_whole_warps(const Scheduler *s) {
    Schedule *schedule = s->schedule;
    int *fast = schedule->vector_outer ? &schedule->outer_threads : &schedule->inner_threads;
    int *slow = schedule->vector_outer ? &schedule->inner_threads : &schedule->outer_threads;
    if (!schedule->vector_outer || *fast > WARP)
        *fast =
            *fast <= WARP ? (int)ceil_power_of_two(*fast) : (int)ceil_quotient(*fast, WARP) * WARP;
    int multiple = WARP / MIN(WARP, *fast & -*fast);
    *slow = (int)ceil_quotient(*slow, multiple) * multiple;
    *slow = MIN(*slow, LARGEST_BLOCK / *fast / multiple * multiple);
}

// Blocks that each fill a multiprocessor run in waves, and a last wave that is nearly empty takes
// as long as a full one. This picks, from the number of rows, the splits that end soonest.
static Expr *splits_by_waves(const Scheduler *s, Expr *groups, Expr *rounds) {
    enum { FIXED_ROUNDS = 2, MOST_TRIED = 4 };
    Context *cx = s->cx;
    Expr *one = index_const(cx, 1), *all = index_const(cx, s->target.multiprocessors);
    Expr *best = index_max(cx, one, index_min(cx, index_div(cx, all, groups), rounds)),
         *least = NULL;
    for (int tried = 0;
         tried <= MIN(MOST_TRIED, rounds->lo) && (!tried || groups->hi * MOST_TRIED > all->lo);
         tried += tried ? 1 : 2) {
        Expr *splits = tried ? index_const(cx, tried) : best;
        Expr *waves = index_ceil_div(cx, index_mul(cx, groups, splits), all);
        Expr *time = index_mul(cx, waves,
                               index_offset(cx, index_ceil_div(cx, rounds, splits), FIXED_ROUNDS));
        best = least ? expr_select(cx, index_less(cx, time, least), splits, best) : best;
        least = least ? index_min(cx, time, least) : time;
    }
    return best;
}

static Expr *splits_for(const Workload *work, Expr *groups, double splits) {
    const Scheduler *s = work->s;
    Context *cx = s->cx;
    const Schedule *schedule = s->schedule;
    Expr *one = index_const(cx, 1),
         *rounds =
             index_ceil_div(cx, work->inner_steps,
                            index_const(cx, (int64_t)schedule->inner_threads * schedule->unroll));
    if (!s->reduces)
        return s->forced.splits ? index_min(cx, index_const(cx, s->forced.splits), rounds) : rounds;
    if (s->traversals > 1 || s->has_partial_sums || schedule->cluster > 1 ||
        groups->hi > MAX_TICKETS)
        return one;
    // A few rows take a block for each round, whatever their number.
    if (!s->forced.splits && splits >= planned(cx, rounds) && rounds->hi <= LARGEST_BLOCK &&
        groups->hi <= WARP)
        return rounds;
    if (!s->forced.splits && splits > 0 && !schedule->vector_outer &&
        schedule->inner_threads == LARGEST_BLOCK)
        return splits_by_waves(s, groups, rounds);
    if (s->forced.splits || is_const(groups) || splits == 0)
        return index_min(
            cx, index_const(cx, MAX(pick(s->forced.splits, fmin(splits, LARGEST_BLOCK)), 1)),
            rounds);
    // The same number of blocks serves any number of rows.
    Expr *blocks = index_const(cx, llround(splits * planned(cx, groups)));
    return index_max(cx, one,
                     index_min(cx, index_div(cx, blocks, groups),
                               index_min(cx, rounds, index_const(cx, LARGEST_BLOCK))));
}

// A block that leaves partial sums loops over rows. More blocks than fit at once keep neighbouring
// rows together in time, which memory likes, but each leaves another row of sums.
static int blocks_for_partial_sums(const Workload *work, Expr *groups) {
    enum { FEWEST_TURNS = 8 };
    const double overhead = 0.008;
    const Scheduler *s = work->s;
    double kept = planned(s->cx, kernel_extent(s->cx, s->kernel, s->schedule->kept)), row = 0;
    EACH (store, s->kernel->stores)
        row += store->mode == STORE_PARTIAL
                   ? work->inner * s->schedule->vector * dtype_size(store->value->dtype) * kept
                   : 0;
    double resident = ceil(s->target.multiprocessors * MAX(s->schedule->occupancy, 1) / kept);
    double affordable = fmin(planned(s->cx, groups) / FEWEST_TURNS,
                             overhead * kernel_bytes(s->cx, s->kernel) / row);
    return (int)(affordable > 4 * resident ? affordable : resident);
}

int threads_that_fit(const Workload *work) {
    const Schedule *schedule = work->s->schedule;
    int registers = (schedule->lean ? work->lean_bytes : work->held_bytes) * schedule->unroll / 4 +
                    WORKING_REGISTERS;
    return MIN(LARGEST_BLOCK + BLOCK / 2, REGISTERS / ((registers + 7) / 8 * 8));
}

// How many blocks a multiprocessor should hold, where the compiler must be told.
static int occupancy_for(const Workload *work) {
    const Scheduler *s = work->s;
    const Schedule *schedule = s->schedule;
    int threads = block_threads(schedule);
    int chosen = s->has_partial_sums ? MAX(1, threads_that_fit(work) / threads) : 0;
    return MIN(pick(s->forced.occupancy, chosen), s->target.threads_per_multiprocessor / threads);
}

bool choose_threads(Scheduler *s) {
    Context *cx = s->cx;
    Schedule *schedule = s->schedule;
    Workload work = workload_of(s);
    double splits = 0;
    if (s->reduces)
        splits = schedule->vector_outer ? threads_for_columns(&work) : threads_for_rows(&work);
    else
        (schedule->preset == PRESET_TILE ? threads_for_tile : threads_for_map)(&work);
    make_whole_warps(s);
    schedule->cluster = floor_power_of_two(schedule->cluster);
    Expr *groups = schedule->blocks = schedule_outer_groups(cx, s->kernel);
    schedule->splits = splits_for(&work, groups, splits);
    int64_t round = (int64_t)schedule->inner_threads * schedule->unroll * schedule->cluster;
    schedule->resident =
        schedule->splits == index_ceil_div(cx, work.inner_steps, index_const(cx, round)) ||
        work.inner_steps->hi <= round;
    schedule->resident &= s->forced.resident != 0 || s->has_partial_sums;
    schedule->lean = schedule->resident && s->traversals > 1 &&
                     (s->forced.lean < 0 ? schedule->lean : s->forced.lean);
    double stage_bytes = (double)block_threads(schedule) * schedule->unroll * work.packet_bytes;
    schedule->staged &= schedule->resident && 2 * stage_bytes < s->target.shared_bytes;
    schedule->occupancy = occupancy_for(&work);
    int blocks =
        pick(s->forced.blocks, s->has_partial_sums ? blocks_for_partial_sums(&work, groups) : 0);
    if (blocks && schedule->cluster == 1 && (!s->reduces || is_int(schedule->splits, 1)))
        schedule->blocks = index_min(cx, groups, index_const(cx, blocks));
    return !s->has_partial_sums || (schedule->resident && !schedule->vector_outer);
}
