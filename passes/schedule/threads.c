// Sizes up a kernel's work, and proposes its threads: by rule where packets run along the inner
// side, and else by the cost model.
#include "passes/schedule/scheduler.h"

enum {
    HELD_BYTES = 160, // that a thread can keep in registers and still leave room for others
    DEEPEST = 8,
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
    return held.count && s->target->arch >= 80 && !s->has_partial_sums && !s->schedule->dots;
}

static Workload workload_of(const Scheduler *s) {
    Context *cx = s->cx;
    const Schedule *schedule = s->schedule;
    int vector = schedule->vector, sums = 0;
    Workload work = {s, schedule_steps(cx, s->kernel, true)};
    work.inner = planned(cx, work.inner_steps);
    work.outer = planned(cx, schedule_steps(cx, s->kernel, false)) *
                 planned(cx, kernel_extent(cx, s->kernel, schedule->kept));
    work.threads = (double)s->target->multiprocessors * LARGEST_BLOCK;
    work.packet_bytes = MAX(loaded_bytes(s, 0), 1) * vector;
    double instructions = point_cost(s) * vector;
    work.unroll = floor_power_of_two(
        clamp(fmin((double)BYTES_IN_FLIGHT / work.packet_bytes, 600 / instructions), 1,
              vector > 2 ? 4 : DEEPEST));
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
    work.room = clamp(budget / work.held_bytes, 1, vector > 2 ? DEEPEST : 2 * DEEPEST);
    work.lean_room = clamp(budget / work.lean_bytes, 1, vector > 2 ? DEEPEST : 2 * DEEPEST);
    work.stages_results = fits_stage(s, results) && work.held_bytes <= work.packet_bytes;
    work.can_stage = work.stages_results || fits_stage(s, loads);
    work.counts = count_work(s);
    return work;
}

int threads_for(double steps, int wanted, int room, int fewest, int most) {
    double least = INFINITY;
    int best = 0;
    for (int threads = fewest; threads <= most;
         threads = threads < WARP ? 2 * threads : threads + WARP) {
        double unroll = ceil(steps / threads), waste = unroll * threads / steps - 1;
        double loss = 4 * waste + 0.5 * fabs(log2(unroll / wanted)) + (threads > WARP ? 0.2 : 0) +
                      (threads > BLOCK ? 0.6 * log2((double)threads / BLOCK) : 0) +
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

static void threads_for_flat_map(const Workload *work) {
    Schedule *schedule = work->s->schedule;
    // A full multiprocessor needs only one packet in flight for each thread, or two where threads
    // spend much of their time on arithmetic.
    enum { BUSY = 80 }; // operations for a packet, on an H200
    bool is_busy = work->counts.operations > BUSY && work->packet_bytes <= PACKET_BYTES &&
                   work->inner * work->outer >= 8 * work->threads;
    int unroll =
        MIN(unroll_to_fill(work), floor_power_of_two((double)PACKET_BYTES / work->packet_bytes));
    unroll = MAX(unroll, is_busy ? 2 : 1);
    bool has_rows = work->outer > 1 && work->inner < 4 * BLOCK * unroll;
    int fewest = work->inner > WARP ? WARP : 1;
    schedule->inner_threads =
        has_rows ? threads_for(work->inner, unroll, 4 * unroll, fewest, BLOCK) : BLOCK;
    schedule->unroll =
        (int)(has_rows ? fmin(ceil(work->inner / schedule->inner_threads), 2 * unroll) : unroll);
    schedule->outer_threads = MAX(1, BLOCK / schedule->inner_threads);
}

// A block of a stencil needs many registers, so small groups of threads fit more of them.
static void threads_for_stencil(const Workload *work) {
    Schedule *schedule = work->s->schedule;
    schedule->outer_threads = (int)fmin(work->outer, WARP / 2.0);
    schedule->inner_threads = floor_power_of_two(BLOCK / 2.0 / schedule->outer_threads);
    schedule->unroll = 1;
}

Workload propose_threads(const Scheduler *s, int rank) {
    Workload work = workload_of(s);
    const Schedule *schedule = s->schedule;
    if (schedule->dots && threads_for_products(&work))
        return work;
    if (!schedule->vector_outer && s->reduces)
        work.splits = threads_for_rows(&work);
    else if (!schedule->vector_outer)
        threads_for_flat_map(&work);
    else if (schedule->preset == PRESET_MAP && s->kernel->is_blocked)
        threads_for_stencil(&work);
    else
        work.splits = rank_candidates(&work, rank);
    return work;
}
