// Reductions along the fastest axis. A row belongs to part of a warp, a block or a cluster, which
// holds it on chip if later traversals need it, or is shared by any number of blocks if none do.
#include "passes/schedule/scheduler.h"

enum { STAGED_BYTES = 64 << 10, LARGEST_IN_REGISTERS = 16 << 10 };

static double stream_rows(const Workload *work) {
    const Scheduler *s = work->s;
    Schedule *schedule = s->schedule;
    // Where arithmetic is the limit, fewer threads with longer runs spread their fixed costs.
    bool is_compute_bound = work->unroll == 1 && work->packet_bytes <= PACKET_BYTES;
    bool is_small = work->inner * work->outer < work->threads;
    schedule->unroll = unroll_to_fill(work);
    schedule->inner_threads =
        is_compute_bound && !is_small ? (point_cost(s) < 200 ? LARGEST_BLOCK : 2 * BLOCK) : BLOCK;
    schedule->outer_threads = 1;
    // One block of a few thousand packets ends sooner than several that must meet.
    if (work->inner <= 4 * LARGEST_BLOCK && is_small && !is_compute_bound) {
        schedule->inner_threads = (int)fmin(LARGEST_BLOCK, work->inner);
        schedule->unroll = (int)fmin(ceil(work->inner / schedule->inner_threads), work->room);
        return 0;
    }
    return work->threads * (is_compute_bound ? 1 : 2) / (work->outer * schedule->inner_threads);
}

// The smallest cluster in which a block's share of the row is at most `most` packets, or a larger
// one that spreads a few rows over the GPU.
static int cluster_for(const Workload *work, double steps, double most) {
    const Scheduler *s = work->s;
    int largest = s->has_partial_sums ? 1 : s->target->max_cluster, cluster = 1;
    while (cluster < largest &&
           (steps / cluster > most || (2 * work->outer * cluster <= s->target->multiprocessors &&
                                       steps / cluster > 2 * BLOCK)))
        cluster *= 2;
    return cluster;
}

static int stage_rows(const Workload *work, double steps) {
    const Scheduler *s = work->s;
    Schedule *schedule = s->schedule;
    schedule->cluster = cluster_for(work, steps, (double)STAGED_BYTES / work->packet_bytes);
    steps = ceil(steps / schedule->cluster);
    if (steps * work->packet_bytes > 0.45 * s->target->shared_bytes)
        return 0;
    schedule->staged = true;
    schedule->lean = !work->stages_results;
    return threads_for(steps, clamp(steps / BLOCK, 2, LARGEST_UNROLL / 2), LARGEST_UNROLL / 2, WARP,
                       LARGEST_BLOCK);
}

static int hold_long_rows(const Workload *work, double steps, int wanted) {
    const Scheduler *s = work->s;
    Schedule *schedule = s->schedule;
    schedule->lean = work->lean_room > work->room && steps > 2 * BLOCK * work->room;
    int room = schedule->lean ? work->lean_room : work->room;
    schedule->cluster = cluster_for(work, steps, (steps > 2 * BLOCK * room ? 1 : 2) * BLOCK * room);
    bool is_full =
        schedule->cluster > 1 && work->outer * schedule->cluster > 4 * s->target->multiprocessors;
    return threads_for(ceil(steps / schedule->cluster), is_full ? room : wanted, room,
                       steps > BLOCK ? WARP : 1, LARGEST_BLOCK);
}

// On an H100, blocks that loop drift apart only after about 100 us. On an H200, pacing loses 7%
// unless all their next rows are prefetched, and that spills registers in a ragged round.
static bool suits_pacing(const Workload *work) {
    enum { MICROSECONDS = 100 };
    const Scheduler *s = work->s;
    const Counts *counts = &work->counts;
    double rows = work->threads / s->schedule->inner_threads;
    bool is_whole =
        is_int(work->inner_steps, (int64_t)s->schedule->inner_threads * s->schedule->unroll);
    bool is_plain = s->packing.is_perfect && !counts->tiles && !s->schedule->kept &&
                    EVERY(access, s->accesses, !(access->offset->has & HAS_LOAD));
    // A block's sums take at most half of its registers, and meet in shared memory.
    bool has_room = s->target->shared_bytes > (int)sizeof(float) * REGISTERS / 2;
    return is_whole && is_plain && has_room &&
           counts->read_bytes * rows / work->outer <= prefetch_room(s->target) &&
           bytes_as_time(s->target, counts->read_bytes + counts->written_bytes) > MICROSECONDS;
}

double threads_for_rows(const Workload *work) {
    const Scheduler *s = work->s;
    Schedule *schedule = s->schedule;
    double steps = (double)work->inner_steps->hi;
    bool is_few = work->outer < s->target->multiprocessors && steps > 2 * BLOCK;
    if (s->traversals == 1 && !s->has_partial_sums &&
        (is_few || steps > BLOCK * MIN(work->room, 4)))
        return stream_rows(work);
    int wanted = s->traversals > 1 && work->inner * work->outer >= 2 * work->threads
                     ? MAX(work->unroll, MIN(2, work->room))
                     : unroll_to_fill(work);
    // Rows that a block loops over are best free of barriers.
    if (s->has_partial_sums)
        wanted = steps <= WARP * MIN(work->room, 2) ? (int)ceil(steps / WARP) : 1;
    bool is_long =
        steps * work->lean_bytes > LARGEST_IN_REGISTERS && work->outer * steps > 4 * work->threads;
    int threads = work->can_stage && is_long ? stage_rows(work, steps) : 0;
    if (!schedule->staged)
        threads = hold_long_rows(work, steps, wanted);
    steps = ceil(steps / schedule->cluster);
    // A row that is not held is read again in each traversal.
    if (!threads)
        schedule->cluster = cluster_for(work, work->inner, INFINITY);
    schedule->inner_threads =
        threads ? threads : clamp(floor_power_of_two(work->inner / work->unroll), WARP, 2 * BLOCK);
    schedule->unroll =
        (int)(threads && steps / threads <= LARGEST_UNROLL ? ceil(steps / threads) : work->unroll);
    int block = s->has_partial_sums ? MIN(2 * BLOCK, threads_that_fit(work) / 2) : BLOCK / 2;
    if (!s->has_partial_sums)
        block = clamp(s->interleaved_rows * schedule->inner_threads, block, 3 * BLOCK);
    // On an H200, two paced blocks on a multiprocessor were 3% slower than one.
    schedule->paced = s->has_partial_sums && suits_pacing(work);
    if (schedule->paced)
        block = MIN(LARGEST_BLOCK, threads_that_fit(work));
    schedule->outer_threads = schedule->cluster > 1 ? 1 : MAX(1, block / schedule->inner_threads);
    return 0;
}
