// Reductions along the fastest axis. A row belongs to part of a warp, a block or a cluster, which
// holds it on chip if later passes need it, or is shared by any number of blocks if none do.
#include "passes/schedule/threads.h"

enum { STAGED_BYTES = 64 << 10, LARGEST_IN_REGISTERS = 16 << 10, LARGEST_UNROLL = 32 };

static double stream_rows(const Shape *shape) {
    const Scheduler *s = shape->s;
    Schedule *schedule = s->schedule;
    // Where arithmetic is the limit, fewer threads with longer runs spread their fixed costs.
    bool is_dear = shape->unroll == 1 && shape->packet_bytes <= PACKET_BYTES;
    bool is_small = shape->inner * shape->outer < shape->threads;
    schedule->unroll = pick(s->forced.unroll, unroll_to_fill(shape));
    schedule->inner_threads =
        pick(s->forced.inner,
             is_dear && !is_small ? (point_cost(s) < 200 ? LARGEST_BLOCK : 2 * BLOCK) : BLOCK);
    schedule->outer_threads = pick(s->forced.outer, 1);
    // One block of a few thousand packets ends sooner than several that must meet.
    if (shape->inner <= 4 * LARGEST_BLOCK && is_small && !is_dear && !s->forced.splits) {
        schedule->inner_threads = pick(s->forced.inner, fmin(LARGEST_BLOCK, shape->inner));
        schedule->unroll =
            pick(s->forced.unroll, fmin(ceil(shape->inner / schedule->inner_threads), shape->room));
        return 0;
    }
    return shape->threads * (is_dear ? 1 : 2) / (shape->outer * schedule->inner_threads);
}

// The smallest cluster in which a block's share of the row is at most `most` packets, or a larger
// one that spreads a few rows over the GPU.
static int cluster_for(const Shape *shape, double steps, double most) {
    const Scheduler *s = shape->s;
    int largest = s->has_partials ? 1 : s->target.max_cluster, cluster = 1;
    while (cluster < largest &&
           (steps / cluster > most || (2 * shape->outer * cluster <= s->target.multiprocessors &&
                                       steps / cluster > 2 * BLOCK)))
        cluster *= 2;
    return MIN(pick(s->forced.cluster, cluster), largest);
}

static int stage_rows(const Shape *shape, double steps) {
    const Scheduler *s = shape->s;
    Schedule *schedule = s->schedule;
    schedule->cluster = cluster_for(shape, steps, (double)STAGED_BYTES / shape->packet_bytes);
    steps = ceil(steps / schedule->cluster);
    if (steps * shape->packet_bytes > 0.45 * s->target.shared_bytes)
        return 0;
    schedule->staged = true;
    schedule->lean = !shape->stages_results;
    return threads_for(steps, clamp(steps / BLOCK, 2, LARGEST_UNROLL / 2), LARGEST_UNROLL / 2, WARP,
                       LARGEST_BLOCK);
}

static int hold_long_rows(const Shape *shape, double steps, int wanted) {
    const Scheduler *s = shape->s;
    Schedule *schedule = s->schedule;
    schedule->lean = shape->lean_room > shape->room && steps > 2 * BLOCK * shape->room;
    int room = schedule->lean ? shape->lean_room : shape->room;
    schedule->cluster =
        cluster_for(shape, steps, (steps > 2 * BLOCK * room ? 1 : 2) * BLOCK * room);
    bool is_full =
        schedule->cluster > 1 && shape->outer * schedule->cluster > 4 * s->target.multiprocessors;
    return threads_for(ceil(steps / schedule->cluster), is_full ? room : wanted, room,
                       steps > BLOCK ? WARP : 1, LARGEST_BLOCK);
}

double lay_out_rows(const Shape *shape) {
    const Scheduler *s = shape->s;
    Schedule *schedule = s->schedule;
    const Forced *forced = &s->forced;
    double steps = (double)shape->inner_steps->hi;
    bool is_few = shape->outer < s->target.multiprocessors && steps > 2 * BLOCK;
    if (s->passes == 1 && !s->has_partials &&
        (is_few || steps > BLOCK * MIN(shape->room, 4) || forced->splits > 1))
        return stream_rows(shape);
    int wanted = s->passes > 1 && shape->inner * shape->outer >= 2 * shape->threads
                     ? MAX(shape->unroll, MIN(2, shape->room))
                     : unroll_to_fill(shape);
    // Rows that a block loops over are best free of barriers.
    if (s->has_partials)
        wanted = steps <= WARP * MIN(shape->room, 2) ? (int)ceil(steps / WARP) : 1;
    bool is_long = steps * shape->lean_bytes > LARGEST_IN_REGISTERS &&
                   shape->outer * steps > 4 * shape->threads;
    int threads = shape->can_stage && (forced->staged < 0 ? is_long : forced->staged)
                      ? stage_rows(shape, steps)
                      : 0;
    if (!schedule->staged)
        threads = hold_long_rows(shape, steps, wanted);
    steps = ceil(steps / schedule->cluster);
    if (forced->unroll && steps / forced->unroll <= LARGEST_BLOCK)
        threads = (int)ceil(steps / forced->unroll);
    threads = pick(forced->inner, threads);
    // A row that is not held is read again in each pass.
    if (!threads && !forced->cluster)
        schedule->cluster = cluster_for(shape, shape->inner, INFINITY);
    schedule->inner_threads =
        threads ? threads
                : clamp(floor_power_of_two(shape->inner / shape->unroll), WARP, 2 * BLOCK);
    schedule->unroll =
        pick(forced->unroll,
             threads && steps / threads <= LARGEST_UNROLL ? ceil(steps / threads) : shape->unroll);
    int block = s->has_partials ? MIN(2 * BLOCK, threads_that_fit(shape) / 2) : BLOCK / 2;
    if (!s->has_partials && shape->outer >= s->interleaved_rows * s->target.multiprocessors)
        block = clamp(s->interleaved_rows * schedule->inner_threads, block, 2 * BLOCK);
    schedule->outer_threads =
        pick(forced->outer, schedule->cluster > 1 ? 1 : MAX(1, block / schedule->inner_threads));
    return 0;
}
