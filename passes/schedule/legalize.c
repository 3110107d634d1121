// Turns proposed or forced numbers into a schedule that runs, and derives its grid.
#include "ir/dots.h"
#include "passes/schedule/scheduler.h"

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
    Expr *one = index_const(cx, 1), *all = index_const(cx, s->target->multiprocessors);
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

static Expr *splits_for(const Workload *work, Expr *groups) {
    const Scheduler *s = work->s;
    Context *cx = s->cx;
    const Schedule *schedule = s->schedule;
    Expr *one = index_const(cx, 1),
         *rounds =
             index_ceil_div(cx, work->inner_steps,
                            index_const(cx, (int64_t)schedule->inner_threads * schedule->unroll));
    double splits = work->splits;
    if (s->reduces && (s->traversals > 1 || s->has_partial_sums || schedule->cluster > 1 ||
                       groups->hi > MAX_TICKETS))
        return one;
    if (schedule->splits)
        return index_min(cx, schedule->splits, rounds);
    // A map takes a block for each round, and so do a few rows, whatever their number.
    if (!s->reduces ||
        (splits >= planned(cx, rounds) && rounds->hi <= LARGEST_BLOCK && groups->hi <= WARP))
        return rounds;
    if (splits > 0 && !schedule->vector_outer && schedule->inner_threads == LARGEST_BLOCK)
        return splits_by_waves(s, groups, rounds);
    if (is_const(groups) || splits == 0)
        return index_min(cx, index_const(cx, clamp(splits, 1, LARGEST_BLOCK)), rounds);
    // The same number of blocks serves any number of rows.
    Expr *blocks = index_const(cx, llround(splits * planned(cx, groups)));
    return index_max(cx, one,
                     index_min(cx, index_div(cx, blocks, groups),
                               index_min(cx, rounds, index_const(cx, LARGEST_BLOCK))));
}

// A block that leaves partial sums loops over rows, and each further one leaves another row of
// sums. Each kept point has as many blocks, which should nearly fill one wave or else two.
static int blocks_for_partial_sums(const Scheduler *s) {
    double kept = planned(s->cx, kernel_extent(s->cx, s->kernel, s->schedule->kept));
    double places = s->target->multiprocessors * MAX(s->schedule->occupancy, 1);
    double resident = floor(places / kept);
    return (int)(resident * kept > 0.85 * places ? resident : fmax(1, floor(2 * places / kept)));
}

// An upper bound of the tables in which threads combine their states, and of the staged packets.
// Tiles get what is left.
static double shared_bytes(const Scheduler *s) {
    enum { MOST_PADDING = 16, TABLES = 5 }; // with the inboxes
    const Schedule *schedule = s->schedule;
    if (schedule->preset == PRESET_MMA)
        return 2.0 * sizeof(float) * block_threads(schedule) *
               kernel_reductions(s->cx, s->kernel).count;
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
            bytes += (rows + 1 + schedule->cluster + (schedule->cluster > 1)) *
                         (cells < WARP ? cells : cells + MOST_PADDING) * reduce_state_bytes(*node) +
                     TABLES * PACKET_BYTES;
    EACH (store, s->kernel->stores)
        if (store->mode == STORE_PARTIAL && schedule->outer_threads > 1)
            sums =
                fmax(sums, round * (schedule->outer_threads + 1) * dtype_size(store->value->dtype));
    return bytes + sums;
}

static void settle_sharing(const Workload *work) {
    const Scheduler *s = work->s;
    Context *cx = s->cx;
    Schedule *schedule = s->schedule;
    int most_cluster = s->reduces && !s->has_partial_sums ? s->target->max_cluster : 1;
    schedule->cluster = floor_power_of_two(MIN(schedule->cluster, most_cluster));
    Expr *groups = schedule_outer_groups(cx, s->kernel), *blocks = schedule->blocks;
    schedule->splits = splits_for(work, groups);
    int64_t round = (int64_t)schedule->inner_threads * schedule->unroll * schedule->cluster;
    schedule->resident =
        (schedule->resident || s->has_partial_sums) &&
        (schedule->splits == index_ceil_div(cx, work->inner_steps, index_const(cx, round)) ||
         work->inner_steps->hi <= round);
    schedule->lean &= schedule->resident && s->traversals > 1;
    int threads = block_threads(schedule);
    schedule->staged &=
        schedule->resident && work->can_stage && !schedule->vector_outer &&
        2.0 * threads * schedule->unroll * work->packet_bytes < s->target->shared_bytes;
    if (!schedule->occupancy && s->has_partial_sums)
        schedule->occupancy = MAX(1, threads_that_fit(work) / threads);
    schedule->occupancy = MIN(schedule->occupancy, s->target->threads_per_multiprocessor / threads);
    if (!blocks && s->has_partial_sums)
        blocks = index_const(cx, blocks_for_partial_sums(s));
    bool may_loop = schedule->cluster == 1 && (!s->reduces || is_int(schedule->splits, 1));
    schedule->blocks = blocks && may_loop ? index_min(cx, groups, blocks) : groups;
    // All blocks share one count of their turns, which is an int.
    schedule->paced &= s->has_partial_sums && !schedule->kept && schedule->blocks != groups &&
                       schedule_steps(cx, s->kernel, false)->hi <= INT32_MAX / 2;
}

bool make_legal(const Workload *work) {
    const Scheduler *s = work->s;
    Schedule *schedule = s->schedule;
    if (schedule->preset == PRESET_MMA) {
        // A warp is a quad for each column of a tile, and a block has one tile.
        schedule->inner_threads =
            QUAD * clamp((double)schedule->inner_threads / QUAD, 1, LARGEST_BLOCK / WARP);
        schedule->outer_threads = MMA_SIDE;
        schedule->cluster = 1;
        schedule->splits = index_const(s->cx, 1);
        schedule->blocks = NULL;
    } else {
        make_whole_warps(s);
    }
    settle_sharing(work);
    double room = s->target->shared_bytes - shared_bytes(s);
    // A product has no other form, so where its tables are too large, fewer threads share a column.
    int fewer = schedule->inner_threads > 1 ? floor_power_of_two(schedule->inner_threads - 1) : 0;
    if (room < 0 && schedule->dots && schedule->vector_outer && fewer &&
        fewer * schedule->outer_threads % WARP == 0) {
        schedule->inner_threads = fewer;
        return make_legal(work);
    }
    // A traversal that loads an operand again turns it through a tile of its own.
    schedule->tile_bytes = (int)fmin(MOST_TILE_BYTES, room / MAX(s->traversals, 1));
    if (schedule->preset == PRESET_ROW && !is_int(schedule->splits, 1))
        schedule->preset = PRESET_SPLIT_ROW;
    return room >= 0 && (!s->has_partial_sums || (schedule->resident && !schedule->vector_outer));
}
