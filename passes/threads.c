// Chooses how many threads and blocks share each side, and how many packets each thread has in
// hand.
#include "ir/scalar.h"
#include "passes/schedule.h"

#include <math.h>

enum {
    WARP = 32,
    BLOCK = 256,
    LARGEST_BLOCK = 1024,
    BYTES_IN_FLIGHT = 64, // for each thread: enough to cover the latency of memory
    HELD_BYTES = 160,     // that a thread can keep in registers and still leave room for others
    LARGEST_UNROLL = 8,
};

typedef struct {
    Scheduler *s;
    Expr *inner_steps;
    double inner, outer; // steps, as planned
    double threads;      // that fill the GPU
    int packet_bytes;    // that one packet loads
    int unroll;          // that keeps enough loads in flight
    int room, lean_room; // the most packets that a thread can hold
} Shape;

static int pick(int forced, double chosen) {
    return forced > 0 ? forced : (int)chosen;
}

static int floor_power_of_two(double n) {
    return n < 2 ? 1 : 1 << (int)log2(fmin(n, 1 << 30));
}

static int clamp(double n, int least, int most) {
    return (int)fmax(least, fmin(n, most));
}

static Shape shape_of(Scheduler *s) {
    Context *cx = s->cx;
    const Schedule *schedule = s->schedule;
    Shape shape = {s, schedule_steps(cx, s->kernel, true)};
    shape.inner = planned(cx, shape.inner_steps);
    shape.outer = planned(cx, schedule_steps(cx, s->kernel, false)) *
                  planned(cx, kernel_extent(cx, s->kernel, schedule->kept));
    shape.threads = (double)s->target.multiprocessors * LARGEST_BLOCK;
    shape.packet_bytes = MAX(loaded_bytes(s, 0), 1) * schedule->vector;
    double work = point_cost(s) * schedule->vector;
    shape.unroll =
        floor_power_of_two(clamp(fmin((double)BYTES_IN_FLIGHT / shape.packet_bytes, 600 / work), 1,
                                 schedule->vector > 2 ? 4 : LARGEST_UNROLL));
    int sums = 0;
    EACH (store, s->kernel->stores)
        sums += store->mode == STORE_PARTIAL ? dtype_size(store->value->dtype) : 0;
    for (int lean = 0; lean < 2; lean++) {
        int held =
            s->passes > 1 ? held_bytes(held_values(cx, s->kernel, schedule->inner, lean)) : 0;
        int bytes =
            MAX(MAX(held * schedule->vector, shape.packet_bytes) + sums * schedule->vector, 4);
        *(lean ? &shape.lean_room : &shape.room) =
            clamp((double)HELD_BYTES / bytes, 1,
                  schedule->vector > 2 ? LARGEST_UNROLL : 2 * LARGEST_UNROLL);
    }
    return shape;
}

// The threads for `steps` that waste least and come nearest to `wanted` packets each; zero if none
// do.
static int threads_for(double steps, int wanted, int room, int fewest, int most) {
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

// Fewer packets for each thread where that is what fills the GPU.
static int unroll_to_fill(const Shape *shape) {
    return MIN(shape->unroll, floor_power_of_two(shape->inner * shape->outer / shape->threads));
}

static void lay_out_map(const Shape *shape) {
    Schedule *schedule = shape->s->schedule;
    const Forced *forced = &shape->s->forced;
    // With nothing to wait for, a full multiprocessor needs only one packet in flight for each
    // thread.
    int unroll =
        MIN(unroll_to_fill(shape), floor_power_of_two((double)PACKET_BYTES / shape->packet_bytes));
    if (schedule->lanes_outer) {
        bool is_tile = schedule->preset == PRESET_TILE;
        int across = is_tile ? MIN(8, (int)ceil_power_of_two((int64_t)shape->outer))
                     : shape->outer <= WARP
                         ? (int)shape->outer
                         : threads_for(shape->outer / ceil(shape->outer / 64), 1, 8, 8, 64);
        schedule->outer_threads = pick(forced->outer, across);
        schedule->unroll = pick(
            forced->unroll, clamp(fmin(shape->inner, shape->inner * shape->outer / shape->threads),
                                  1, is_tile ? 2 : MAX(shape->unroll, 4)));
        schedule->inner_threads =
            pick(forced->inner, floor_power_of_two(fmin((double)BLOCK / schedule->outer_threads,
                                                        ceil(shape->inner / schedule->unroll))));
        if (!forced->outer && schedule->inner_threads * across < BLOCK / 2)
            schedule->outer_threads = BLOCK / schedule->inner_threads;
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

// One pass over rows that are too long or too few for one block each to hold them.
static void lay_out_long_rows(const Shape *shape, double *splits) {
    Schedule *schedule = shape->s->schedule;
    const Forced *forced = &shape->s->forced;
    // Where arithmetic is the limit, fewer threads with longer runs spread their fixed costs.
    bool is_dear = shape->unroll == 1 && shape->packet_bytes <= PACKET_BYTES;
    bool is_small = shape->inner * shape->outer < shape->threads;
    double threads =
        shape->threads * (is_dear && shape->outer < shape->s->target.multiprocessors ? 1 : 2);
    schedule->unroll = pick(forced->unroll, unroll_to_fill(shape));
    schedule->inner_threads = pick(forced->inner, is_dear && !is_small ? 2 * BLOCK : BLOCK);
    schedule->outer_threads = pick(forced->outer, 1);
    *splits = threads / (shape->outer * schedule->inner_threads);
}

static void lay_out_rows(const Shape *shape, double *splits) {
    Scheduler *s = shape->s;
    Schedule *schedule = s->schedule;
    const Forced *forced = &s->forced;
    double steps = (double)shape->inner_steps->hi;
    int wanted = s->passes > 1 && shape->inner * shape->outer >= 2 * shape->threads
                     ? MAX(shape->unroll, MIN(2, shape->room))
                     : unroll_to_fill(shape);
    bool is_few = shape->outer < s->target.multiprocessors && steps > 2 * BLOCK;
    // Rows that a block loops over are best free of barriers.
    wanted =
        s->has_partials && steps <= WARP * MIN(shape->room, 2) ? (int)ceil(steps / WARP) : wanted;
    int threads =
        threads_for(steps, wanted, shape->room, 1, s->has_partials ? LARGEST_BLOCK : 2 * BLOCK);
    if (s->passes == 1 && !s->has_partials &&
        (is_few || !threads || steps > 4 * BLOCK || forced->splits > 1)) {
        lay_out_long_rows(shape, splits);
        return;
    }
    // A cluster holds a long row, or spreads a few rows over the GPU.
    int largest = s->has_partials ? 1 : s->target.max_cluster;
    schedule->lean = !threads && shape->lean_room > shape->room;
    int room = schedule->lean ? shape->lean_room : shape->room;
    while (schedule->cluster < largest &&
           (steps / schedule->cluster > BLOCK * room ||
            (2 * shape->outer * schedule->cluster <= s->target.multiprocessors &&
             steps / schedule->cluster > BLOCK)))
        schedule->cluster *= 2;
    schedule->cluster = MIN(pick(forced->cluster, schedule->cluster), largest);
    steps = ceil(steps / schedule->cluster);
    if (!threads || schedule->cluster > 1)
        threads = threads_for(
            steps, shape->outer * schedule->cluster > 4 * s->target.multiprocessors ? room : wanted,
            room, WARP, LARGEST_BLOCK);
    if (forced->unroll && !forced->inner && steps / forced->unroll <= LARGEST_BLOCK)
        threads = (int)ceil(steps / forced->unroll);
    if (!threads && !forced->cluster)
        schedule->cluster = MIN(floor_power_of_two(2 * s->target.multiprocessors / shape->outer),
                                MIN(floor_power_of_two(shape->inner / BLOCK), largest));
    threads = pick(forced->inner, threads);
    schedule->inner_threads =
        threads ? threads
                : clamp(floor_power_of_two(shape->inner / shape->unroll), WARP, 2 * BLOCK);
    schedule->unroll = pick(forced->unroll, threads && steps / threads <= 32 ? ceil(steps / threads)
                                                                             : shape->unroll);
    int block = s->has_partials ? 2 * BLOCK : BLOCK / 2;
    schedule->outer_threads =
        pick(forced->outer, schedule->cluster > 1 ? 1 : MAX(1, block / schedule->inner_threads));
}

// Packets across a tile of at most `most`, so that the last tile wastes least.
static int tile_width(double packets, int most) {
    if (packets <= most)
        return (int)packets;
    int width = floor_power_of_two(most);
    while (width > 4 && ceil(packets / width) * width > 1.1 * packets)
        width /= 2;
    return ceil(packets / width) * width > 1.1 * packets && packets <= 4 * most ? (int)packets
                                                                                : width;
}

static void lay_out_columns(const Shape *shape, double *splits) {
    Scheduler *s = shape->s;
    Schedule *schedule = s->schedule;
    const Forced *forced = &s->forced;
    int line = MAX(8, WARP / schedule->vector);
    double sharing =
        fmax(1, fmin(shape->threads / shape->outer, shape->inner / 2)); // threads for a column
    if (s->passes > 1)
        sharing = fmax(sharing, fmin(shape->inner / shape->lean_room, LARGEST_BLOCK));
    bool is_tall = sharing > (double)BLOCK / line;
    if (!is_tall) {
        schedule->inner_threads = pick(forced->inner, (double)ceil_power_of_two((int64_t)sharing));
        schedule->outer_threads = pick(
            forced->outer, tile_width(shape->outer, MAX(line, BLOCK / schedule->inner_threads)));
    } else {
        // Without splits, only narrow tiles give enough blocks.
        int width = s->passes > 1 && shape->outer / line * s->target.max_cluster <
                                         2 * s->target.multiprocessors
                        ? line / 2
                        : line;
        schedule->outer_threads = pick(forced->outer, tile_width(shape->outer, width));
        schedule->inner_threads =
            pick(forced->inner,
                 floor_power_of_two(fmin(2.0 * BLOCK / schedule->outer_threads, shape->inner)));
    }
    double tiles = ceil(shape->outer / schedule->outer_threads),
           rounds = shape->inner / schedule->inner_threads;
    if (s->passes == 1) {
        schedule->unroll = pick(forced->unroll, clamp(ceil(rounds), 1, shape->unroll));
        schedule->cluster = MIN(pick(forced->cluster, 1), s->target.max_cluster);
        *splits =
            is_tall
                ? fmin(shape->threads / (tiles * schedule->inner_threads * schedule->outer_threads),
                       rounds / schedule->unroll / 2)
                : 1;
        // Meeting through memory takes about as long as a few more rounds do.
        *splits = rounds / schedule->unroll <= 5 ? 1 : *splits;
        return;
    }
    while (schedule->cluster < s->target.max_cluster && rounds / schedule->cluster > 1 &&
           (2 * tiles * schedule->cluster <= 1.5 * s->target.multiprocessors ||
            rounds / schedule->cluster > shape->lean_room))
        schedule->cluster *= 2;
    schedule->cluster = MIN(pick(forced->cluster, schedule->cluster), s->target.max_cluster);
    double needed =
        ceil((double)shape->inner_steps->hi / schedule->inner_threads / schedule->cluster);
    schedule->lean = needed > shape->room;
    schedule->unroll = pick(forced->unroll, needed <= shape->lean_room ? needed : shape->unroll);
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
    if (s->forced.splits || is_const(tiles) || splits == 0)
        return index_min(
            cx, index_const(cx, MAX(pick(s->forced.splits, fmin(splits, LARGEST_BLOCK)), 1)),
            rounds);
    // The same number of blocks serves any number of rows.
    Expr *blocks = index_const(cx, (int64_t)(splits * planned(cx, tiles)));
    return index_max(cx, one,
                     index_min(cx, index_div(cx, blocks, tiles),
                               index_min(cx, rounds, index_const(cx, LARGEST_BLOCK))));
}

bool choose_threads(Scheduler *s) {
    Context *cx = s->cx;
    Schedule *schedule = s->schedule;
    Shape shape = shape_of(s);
    double splits = 0;
    if (!s->reduces)
        lay_out_map(&shape);
    else if (schedule->lanes_outer)
        lay_out_columns(&shape, &splits);
    else
        lay_out_rows(&shape, &splits);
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
    int threads = schedule->inner_threads * schedule->outer_threads;
    schedule->staged = schedule->resident && s->passes > 1 && s->forced.staged > 0 &&
                       threads * schedule->unroll * shape.packet_bytes * 2 < s->target.shared_bytes;
    int per_multiprocessor = MAX(1, (LARGEST_BLOCK + BLOCK / 2) / threads);
    schedule->min_blocks = MIN(pick(s->forced.occupancy, s->has_partials ? per_multiprocessor : 0),
                               s->target.threads_per_multiprocessor / threads);
    double kept = planned(cx, kernel_extent(cx, s->kernel, schedule->kept));
    int blocks =
        pick(s->forced.blocks,
             s->has_partials ? ceil(s->target.multiprocessors * schedule->min_blocks / kept) : 0);
    if (blocks && schedule->cluster == 1 && (!s->reduces || is_int(schedule->splits, 1)))
        schedule->outer_blocks = index_min(cx, tiles, index_const(cx, blocks));
    return !s->has_partials || (schedule->resident && !schedule->lanes_outer);
}
