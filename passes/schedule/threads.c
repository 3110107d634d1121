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
    return held.count && s->target.arch >= 80 && !s->has_partials;
}

static Shape shape_of(Scheduler *s) {
    Context *cx = s->cx;
    const Schedule *schedule = s->schedule;
    int vector = schedule->vector, sums = 0;
    Shape shape = {s, schedule_steps(cx, s->kernel, true)};
    shape.inner = planned(cx, shape.inner_steps);
    shape.outer = planned(cx, schedule_steps(cx, s->kernel, false)) *
                  planned(cx, kernel_extent(cx, s->kernel, schedule->kept));
    shape.threads = (double)s->target.multiprocessors * LARGEST_BLOCK;
    shape.packet_bytes = MAX(loaded_bytes(s, 0), 1) * vector;
    double work = point_cost(s) * vector;
    shape.unroll =
        floor_power_of_two(clamp(fmin((double)BYTES_IN_FLIGHT / shape.packet_bytes, 600 / work), 1,
                                 vector > 2 ? 4 : LARGEST_UNROLL));
    EACH (store, s->kernel->stores)
        sums += store->mode == STORE_PARTIAL ? dtype_size(store->value->dtype) * vector : 0;
    HeldList results = {0}, loads = {0};
    if (s->passes > 1) {
        results = held_values(cx, s->kernel, schedule->inner, false);
        loads = held_values(cx, s->kernel, schedule->inner, true);
    }
    shape.held_bytes = MAX(MAX(held_bytes(results) * vector, shape.packet_bytes) + sums, 4);
    shape.lean_bytes = MAX(MAX(held_bytes(loads) * vector, shape.packet_bytes) + sums, 4);
    double budget = s->has_partials ? 1.25 * HELD_BYTES : HELD_BYTES;
    shape.room =
        clamp(budget / shape.held_bytes, 1, vector > 2 ? LARGEST_UNROLL : 2 * LARGEST_UNROLL);
    shape.lean_room =
        clamp(budget / shape.lean_bytes, 1, vector > 2 ? LARGEST_UNROLL : 2 * LARGEST_UNROLL);
    shape.stages_results = fits_stage(s, results) && shape.held_bytes <= shape.packet_bytes;
    shape.can_stage = shape.stages_results || fits_stage(s, loads);
    return shape;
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

int unroll_to_fill(const Shape *shape) {
    return MIN(shape->unroll, floor_power_of_two(shape->inner * shape->outer / shape->threads));
}

static void lay_out_tile(const Shape *shape) {
    enum { SIDE = 64 };
    Schedule *schedule = shape->s->schedule;
    const Forced *forced = &shape->s->forced;
    schedule->outer_threads =
        pick(forced->outer, fmin(MIN(SIDE / schedule->vector, WARP),
                                 (double)ceil_power_of_two((int64_t)shape->outer)));
    schedule->inner_threads =
        pick(forced->inner, fmin((double)BLOCK / schedule->outer_threads,
                                 (double)ceil_power_of_two((int64_t)shape->inner)));
    int tiles = 0;
    EACH (access, shape->s->accesses)
        tiles += is_transposed(shape->s->cx, shape->s->kernel, shape->s->accesses, access);
    int width = shape->inner > SIDE / 2.0 && tiles <= 2 &&
                        shape->packet_bytes * SIDE <= 2 * BYTES_IN_FLIGHT * schedule->inner_threads
                    ? SIDE
                    : SIDE / 2;
    schedule->unroll =
        pick(forced->unroll, ceil(fmin(width, shape->inner) / schedule->inner_threads));
}

// A short inner side, such as 7 x 7 pixels, is divided evenly so that no block is nearly idle.
static void fit_short_side(const Shape *shape) {
    Schedule *schedule = shape->s->schedule;
    int wanted = schedule->unroll, threads = block_threads(schedule);
    double least = INFINITY;
    for (int down = schedule->inner_threads; down >= 1 && is_const(shape->inner_steps); down /= 2) {
        for (int unroll = wanted; unroll <= wanted + wanted / 4; unroll++) {
            double round = down * unroll, across = (double)threads / down;
            double loss = ceil(shape->inner / round) * round / shape->inner *
                          ceil(shape->outer / across) * across / shape->outer;
            if (loss * 1.1 < least) {
                least = loss;
                schedule->inner_threads = down;
                schedule->outer_threads = threads / down;
                schedule->unroll = unroll;
            }
        }
    }
}

static void lay_out_map(const Shape *shape) {
    Schedule *schedule = shape->s->schedule;
    const Forced *forced = &shape->s->forced;
    // With nothing to wait for, a full multiprocessor needs only one packet in flight for each
    // thread.
    int unroll =
        MIN(unroll_to_fill(shape), floor_power_of_two((double)PACKET_BYTES / shape->packet_bytes));
    // A block of a stencil needs many registers, so small groups of threads fit more of them.
    if (schedule->lanes_outer && shape->s->kernel->is_blocked) {
        schedule->outer_threads = pick(forced->outer, fmin(shape->outer, WARP / 2.0));
        schedule->inner_threads =
            pick(forced->inner, floor_power_of_two(BLOCK / 2.0 / schedule->outer_threads));
        schedule->unroll = pick(forced->unroll, 1);
        return;
    }
    if (schedule->lanes_outer) {
        int across = shape->outer <= WARP
                         ? (int)shape->outer
                         : threads_for(shape->outer / ceil(shape->outer / 64), 1, 8, 8, 64);
        schedule->outer_threads = pick(forced->outer, across);
        schedule->unroll = pick(
            forced->unroll,
            clamp(fmin(shape->inner, shape->inner * shape->outer / shape->threads), 1,
                  clamp(2.0 * BYTES_IN_FLIGHT / shape->packet_bytes, 1, MAX(shape->unroll, 4))));
        schedule->inner_threads =
            pick(forced->inner, floor_power_of_two(fmin((double)BLOCK / schedule->outer_threads,
                                                        ceil(shape->inner / schedule->unroll))));
        if (!forced->outer && schedule->inner_threads * across < BLOCK / 2)
            schedule->outer_threads = BLOCK / schedule->inner_threads;
        if (!forced->inner && !forced->outer && !forced->unroll)
            fit_short_side(shape);
        return;
    }
    bool has_rows = shape->outer > 1 && shape->inner < 4 * BLOCK * unroll;
    schedule->inner_threads = pick(
        forced->inner, has_rows ? threads_for(shape->inner, unroll, 4 * unroll, 1, BLOCK) : BLOCK);
    schedule->unroll =
        pick(forced->unroll,
             has_rows ? fmin(ceil(shape->inner / schedule->inner_threads), 2 * unroll) : unroll);
    schedule->outer_threads = pick(forced->outer, MAX(1, BLOCK / schedule->inner_threads));
}

// Shuffles need whole warps, and a power of two or whole warps along a row.
static void make_whole_warps(const Scheduler *s) {
    Schedule *schedule = s->schedule;
    int *fast = schedule->lanes_outer ? &schedule->outer_threads : &schedule->inner_threads;
    int *slow = schedule->lanes_outer ? &schedule->inner_threads : &schedule->outer_threads;
    if (!schedule->lanes_outer || *fast > WARP)
        *fast =
            *fast <= WARP ? (int)ceil_power_of_two(*fast) : (int)ceil_quotient(*fast, WARP) * WARP;
    int multiple = WARP / MIN(WARP, *fast & -*fast);
    *slow = (int)ceil_quotient(*slow, multiple) * multiple;
    *slow = MIN(*slow, LARGEST_BLOCK / *fast / multiple * multiple);
}

// Blocks that each fill a multiprocessor run in waves, and a last wave that is nearly empty takes
// as long as a full one. This picks, from the number of rows, the splits that end soonest.
static Expr *splits_by_waves(const Scheduler *s, Expr *tiles, Expr *rounds) {
    enum { FIXED_ROUNDS = 2, MOST_TRIED = 4 };
    Context *cx = s->cx;
    Expr *one = index_const(cx, 1), *all = index_const(cx, s->target.multiprocessors);
    Expr *best = index_max(cx, one, index_min(cx, index_div(cx, all, tiles), rounds)),
         *least = NULL;
    for (int tried = 0;
         tried <= MIN(MOST_TRIED, rounds->lo) && (!tried || tiles->hi * MOST_TRIED > all->lo);
         tried += tried ? 1 : 2) {
        Expr *splits = tried ? index_const(cx, tried) : best;
        Expr *waves = index_ceil_div(cx, index_mul(cx, tiles, splits), all);
        Expr *time = index_mul(cx, waves,
                               index_offset(cx, index_ceil_div(cx, rounds, splits), FIXED_ROUNDS));
        best = least ? expr_select(cx, index_less(cx, time, least), splits, best) : best;
        least = least ? index_min(cx, time, least) : time;
    }
    return best;
}

static Expr *splits_for(const Shape *shape, Expr *tiles, double splits) {
    const Scheduler *s = shape->s;
    Context *cx = s->cx;
    const Schedule *schedule = s->schedule;
    Expr *one = index_const(cx, 1),
         *rounds =
             index_ceil_div(cx, shape->inner_steps,
                            index_const(cx, (int64_t)schedule->inner_threads * schedule->unroll));
    if (!s->reduces)
        return s->forced.splits ? index_min(cx, index_const(cx, s->forced.splits), rounds) : rounds;
    if (s->passes > 1 || s->has_partials || schedule->cluster > 1 || tiles->hi > MAX_TICKETS)
        return one;
    // A few rows take a block for each round, whatever their number.
    if (!s->forced.splits && splits >= planned(cx, rounds) && rounds->hi <= LARGEST_BLOCK &&
        tiles->hi <= WARP)
        return rounds;
    if (!s->forced.splits && splits > 0 && !schedule->lanes_outer &&
        schedule->inner_threads == LARGEST_BLOCK)
        return splits_by_waves(s, tiles, rounds);
    if (s->forced.splits || is_const(tiles) || splits == 0)
        return index_min(
            cx, index_const(cx, MAX(pick(s->forced.splits, fmin(splits, LARGEST_BLOCK)), 1)),
            rounds);
    // The same number of blocks serves any number of rows.
    Expr *blocks = index_const(cx, llround(splits * planned(cx, tiles)));
    return index_max(cx, one,
                     index_min(cx, index_div(cx, blocks, tiles),
                               index_min(cx, rounds, index_const(cx, LARGEST_BLOCK))));
}

// A block that leaves partial sums loops over rows. More blocks than fit at once keep neighbouring
// rows together in time, which memory likes, but each leaves another row of sums.
static int blocks_for_partials(const Shape *shape, Expr *tiles) {
    enum { FEWEST_TURNS = 8 };
    const double overhead = 0.008;
    const Scheduler *s = shape->s;
    double kept = planned(s->cx, kernel_extent(s->cx, s->kernel, s->schedule->kept)), row = 0;
    EACH (store, s->kernel->stores)
        row += store->mode == STORE_PARTIAL
                   ? shape->inner * s->schedule->vector * dtype_size(store->value->dtype) * kept
                   : 0;
    double resident = ceil(s->target.multiprocessors * MAX(s->schedule->min_blocks, 1) / kept);
    double affordable =
        fmin(planned(s->cx, tiles) / FEWEST_TURNS, overhead * kernel_bytes(s->cx, s->kernel) / row);
    return (int)(affordable > 4 * resident ? affordable : resident);
}

int threads_that_fit(const Shape *shape) {
    const Schedule *schedule = shape->s->schedule;
    int registers =
        (schedule->lean ? shape->lean_bytes : shape->held_bytes) * schedule->unroll / 4 +
        WORKING_REGISTERS;
    return MIN(LARGEST_BLOCK + BLOCK / 2, REGISTERS / ((registers + 7) / 8 * 8));
}

// How many blocks a multiprocessor should hold, where the compiler must be told.
static int occupancy_for(const Shape *shape) {
    const Scheduler *s = shape->s;
    const Schedule *schedule = s->schedule;
    int threads = block_threads(schedule);
    int chosen = s->has_partials ? MAX(1, threads_that_fit(shape) / threads) : 0;
    return MIN(pick(s->forced.occupancy, chosen), s->target.threads_per_multiprocessor / threads);
}

bool choose_threads(Scheduler *s) {
    Context *cx = s->cx;
    Schedule *schedule = s->schedule;
    Shape shape = shape_of(s);
    double splits = 0;
    if (s->reduces)
        splits = schedule->lanes_outer ? lay_out_columns(&shape) : lay_out_rows(&shape);
    else
        (schedule->preset == PRESET_TILE ? lay_out_tile : lay_out_map)(&shape);
    make_whole_warps(s);
    schedule->cluster = floor_power_of_two(schedule->cluster);
    Expr *tiles = schedule->outer_blocks = schedule_outer_tiles(cx, s->kernel);
    schedule->splits = splits_for(&shape, tiles, splits);
    int64_t round = (int64_t)schedule->inner_threads * schedule->unroll * schedule->cluster;
    schedule->resident =
        schedule->splits == index_ceil_div(cx, shape.inner_steps, index_const(cx, round)) ||
        shape.inner_steps->hi <= round;
    schedule->resident &= s->forced.resident != 0 || s->has_partials;
    schedule->lean = schedule->resident && s->passes > 1 &&
                     (s->forced.lean < 0 ? schedule->lean : s->forced.lean);
    double stage_bytes = (double)block_threads(schedule) * schedule->unroll * shape.packet_bytes;
    schedule->staged &= schedule->resident && 2 * stage_bytes < s->target.shared_bytes;
    schedule->min_blocks = occupancy_for(&shape);
    int blocks = pick(s->forced.blocks, s->has_partials ? blocks_for_partials(&shape, tiles) : 0);
    if (blocks && schedule->cluster == 1 && (!s->reduces || is_int(schedule->splits, 1)))
        schedule->outer_blocks = index_min(cx, tiles, index_const(cx, blocks));
    return !s->has_partials || (schedule->resident && !schedule->lanes_outer);
}
