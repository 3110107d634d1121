// Kernels that reduce nothing: maps, and those that transpose through a tile.
#include "passes/schedule/scheduler.h"

void threads_for_tile(const Workload *work) {
    enum { SIDE = 64 };
    Schedule *schedule = work->s->schedule;
    schedule->outer_threads = (int)fmin(MIN(SIDE / schedule->vector, WARP),
                                        (double)ceil_power_of_two((int64_t)work->outer));
    schedule->inner_threads = (int)fmin((double)BLOCK / schedule->outer_threads,
                                        (double)ceil_power_of_two((int64_t)work->inner));
    int tiles = 0;
    EACH (access, work->s->accesses)
        tiles += is_transposed(work->s->cx, work->s->kernel, work->s->accesses, access);
    int width = work->inner > SIDE / 2.0 && tiles <= 2 &&
                        work->packet_bytes * SIDE <= 2 * BYTES_IN_FLIGHT * schedule->inner_threads
                    ? SIDE
                    : SIDE / 2;
    schedule->unroll = (int)ceil(fmin(width, work->inner) / schedule->inner_threads);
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

void threads_for_map(const Workload *work) {
    Schedule *schedule = work->s->schedule;
    // With nothing to wait for, a full multiprocessor needs only one packet in flight for each
    // thread.
    int unroll =
        MIN(unroll_to_fill(work), floor_power_of_two((double)PACKET_BYTES / work->packet_bytes));
    // A block of a stencil needs many registers, so small groups of threads fit more of them.
    if (schedule->vector_outer && work->s->kernel->is_blocked) {
        schedule->outer_threads = (int)fmin(work->outer, WARP / 2.0);
        schedule->inner_threads = floor_power_of_two(BLOCK / 2.0 / schedule->outer_threads);
        schedule->unroll = 1;
        return;
    }
    if (schedule->vector_outer) {
        int across = work->outer <= WARP
                         ? (int)work->outer
                         : threads_for(work->outer / ceil(work->outer / 64), 1, 8, 8, 64);
        schedule->outer_threads = across;
        schedule->unroll =
            clamp(fmin(work->inner, work->inner * work->outer / work->threads), 1,
                  clamp(2.0 * BYTES_IN_FLIGHT / work->packet_bytes, 1, MAX(work->unroll, 4)));
        schedule->inner_threads = floor_power_of_two(
            fmin((double)BLOCK / schedule->outer_threads, ceil(work->inner / schedule->unroll)));
        if (schedule->inner_threads * across < BLOCK / 2)
            schedule->outer_threads = BLOCK / schedule->inner_threads;
        fit_short_side(work);
        return;
    }
    bool has_rows = work->outer > 1 && work->inner < 4 * BLOCK * unroll;
    schedule->inner_threads =
        has_rows ? threads_for(work->inner, unroll, 4 * unroll, 1, BLOCK) : BLOCK;
    schedule->unroll =
        (int)(has_rows ? fmin(ceil(work->inner / schedule->inner_threads), 2 * unroll) : unroll);
    schedule->outer_threads = MAX(1, BLOCK / schedule->inner_threads);
}
