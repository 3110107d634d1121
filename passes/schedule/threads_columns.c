// Reductions that keep the fastest axis. A block takes a group of neighbouring columns, and its
// rows of threads walk down them.
#include "passes/schedule/scheduler.h"

// Packets across a group of about `most`, so that the last group wastes little.
static int group_width(double packets, int most) {
    int width = floor_power_of_two(most);
    if (packets <= most || (ceil(packets / width) * width > 1.1 * packets && packets <= 4 * most))
        return (int)packets;
    while (width > 8 && ceil(packets / width) * width > 1.1 * packets)
        width /= 2;
    return width;
}

static double stream_columns(const Workload *work, bool is_tall) {
    enum { FEW_ROUNDS = 3, MANY_SPLITS = 64 };
    const Scheduler *s = work->s;
    Schedule *schedule = s->schedule;
    double groups = ceil(work->outer / schedule->outer_threads);
    double splits = is_tall ? work->threads / (groups * block_threads(schedule)) : 1;
    // The last block merges the states of all the others, so few groups take larger blocks.
    if (splits > MANY_SPLITS && 2 * block_threads(schedule) <= LARGEST_BLOCK &&
        work->inner > 2 * splits * schedule->inner_threads) {
        schedule->inner_threads *= 2;
        int each = LARGEST_BLOCK / block_threads(schedule);
        splits = floor(each * s->target->multiprocessors / groups);
    }
    double rounds = ceil(work->inner / schedule->inner_threads);
    // Meeting through memory takes about as long as a few rounds do.
    int deepest = MAX(work->room, work->unroll);
    if (splits >= 2 && rounds <= FEW_ROUNDS * deepest &&
        rounds * work->packet_bytes * block_threads(schedule) < 160e3) {
        schedule->unroll = (int)ceil(rounds / ceil(rounds / deepest));
        return 0;
    }
    splits = fmax(1, fmin(splits, rounds / 2));
    schedule->unroll = clamp(ceil(rounds / splits), 1, work->unroll);
    return splits;
}

static void hold_columns(const Workload *work) {
    const Scheduler *s = work->s;
    Schedule *schedule = s->schedule;
    double groups = ceil(work->outer / schedule->outer_threads),
           rounds = work->inner / schedule->inner_threads;
    while (schedule->cluster < s->target->max_cluster && rounds / schedule->cluster > 1 &&
           (2 * groups * schedule->cluster <= 1.5 * s->target->multiprocessors ||
            rounds / schedule->cluster > work->lean_room))
        schedule->cluster *= 2;
    double needed =
        ceil((double)work->inner_steps->hi / schedule->inner_threads / schedule->cluster);
    schedule->lean = needed > work->room;
    schedule->unroll = needed <= work->lean_room ? (int)needed : work->unroll;
}

// Packets of 16-bit values that fill half a line are doubled, where that leaves enough groups.
// A long walk down short rows takes them whole, so that no two groups share a line.
static int tall_group(const Workload *work, int line) {
    enum { FEWEST_GROUPS = 8, LINE_BYTES = 128, LONG_WALK = 32 };
    const Scheduler *s = work->s;
    if (s->traversals == 1 && work->outer <= WARP &&
        work->inner * work->outer > LONG_WALK * work->threads)
        return WARP;
    bool is_half =
        ANY(access, s->accesses,
            is_major(s->accesses, access) &&
                dtype_size(access->buffer->dtype) * s->schedule->vector * line < LINE_BYTES);
    return is_half && s->traversals == 1 && s->schedule->vector > 2 &&
                   work->outer >= FEWEST_GROUPS * line
               ? 2 * line
               : line;
}

double threads_for_columns(const Workload *work) {
    const Scheduler *s = work->s;
    Schedule *schedule = s->schedule;
    int line = MAX(8, WARP / schedule->vector);
    double sharing =
        fmax(1, fmin(work->threads / work->outer, work->inner / 2)); // threads for a column
    if (s->traversals > 1)
        sharing = fmax(sharing, fmin(work->inner / work->lean_room, LARGEST_BLOCK));
    bool is_tall = sharing > (double)BLOCK / line;
    if (is_tall) {
        // Without splits, only narrow groups give enough blocks.
        bool is_cramped =
            s->traversals > 1
                ? work->outer / line * s->target->max_cluster < 2 * s->target->multiprocessors
                : work->inner <= 2 * BLOCK && 2 * work->outer / line < s->target->multiprocessors;
        schedule->outer_threads =
            group_width(work->outer, is_cramped ? line / 2 : tall_group(work, line));
        schedule->inner_threads =
            floor_power_of_two(fmin(2.0 * BLOCK / schedule->outer_threads, work->inner));
    } else {
        int64_t rows = ceil_power_of_two(llround(sharing));
        schedule->inner_threads = (int)rows;
        schedule->outer_threads = group_width(work->outer, MAX(line, (int)(BLOCK / rows)));
    }
    if (s->traversals == 1)
        return stream_columns(work, is_tall);
    hold_columns(work);
    return 0;
}
