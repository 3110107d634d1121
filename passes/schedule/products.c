// Generated products. A thread sums several dot products at once, which share its activations. One
// row, or a few, take scalar sums; more take tensor cores. The numbers come from sweeps on an H100.
#include "ir/dots.h"
#include "passes/schedule/scheduler.h"

enum { WEIGHTS_IN_FLIGHT = 128 }; // bytes for each thread

static int longest_axis(Context *cx, const Kernel *kernel, AxisSet axes) {
    int longest = first_axis(axes);
    EACH_AXIS (slot, axes)
        longest = planned(cx, kernel->extent[slot]) > planned(cx, kernel->extent[longest])
                      ? slot
                      : longest;
    return longest;
}

// How many columns a thread should take, counting those that its epilogue already pairs.
static int dots_for(Context *cx, const Target *target, const Kernel *kernel, const Dots *dots,
                    bool has_mma) {
    enum { DEEP = 4096 };
    if (!dots->is_depth_adjacent || dots->batch)
        return 1;
    double columns = planned(cx, kernel_extent(cx, kernel, dots->columns)) * dots->count;
    double tiles = ceil(planned(cx, kernel_extent(cx, kernel, dots->rows)) / BLOCK_ROWS) / MMA_SIDE;
    double blocks = columns * (has_mma ? tiles / 0.7 : 2) / target->multiprocessors;
    int wanted = dots->weight_bytes < 2 ? 8 : 4;
    wanted /=
        has_mma || dots->rows || planned(cx, kernel_extent(cx, kernel, dots->depth)) > DEEP ? 2 : 1;
    return MIN(wanted, floor_power_of_two(blocks));
}

Kernel *block_products(Context *cx, const Plan *plan, const Kernel *kernel) {
    Dots dots = kernel_dots(cx, kernel);
    Expr *rows = kernel_extent(cx, kernel, dots.rows);
    ProductShape shape = {dots.dtype, dots.rows ? 2 : 1,
                          .may_use_mma = dots.is_depth_adjacent && !dots.batch};
    bool has_mma = uses_mma(&plan->target, &shape) && traversal_count(cx, kernel, dots.depth) == 1;
    Kernel *blocked = kernel_copy(cx, kernel);
    blocked->schedule.preset = has_mma                  ? PRESET_MMA
                               : dots.is_depth_adjacent ? PRESET_ROW
                                                        : PRESET_COLUMN;
    int wanted = forced_numbers(cx, plan, blocked).dots;
    wanted = wanted > 0 ? wanted : dots_for(cx, &plan->target, kernel, &dots, has_mma);
    int slot = longest_axis(cx, kernel, dots.columns), columns = MAX(1, wanted / dots.count);
    columns = dots.columns && kernel->extent[slot]->lo >= columns ? columns : 1;
    if (columns > 1)
        blocked = block_axis(cx, blocked, slot, columns, false);
    if (has_mma && decide_less(cx, index_const(cx, MMA_SIDE), rows))
        blocked =
            block_axis(cx, blocked, longest_axis(cx, kernel, dots.rows),
                       is_const(rows) ? (int)ceil_quotient(MIN(rows->lo, BLOCK_ROWS), MMA_SIDE)
                       : decide_less(cx, index_const(cx, 2 * (int64_t)MMA_SIDE), rows) ? 4
                                                                                       : 2,
                       true);
    EACH_AXIS (row, !has_mma && rows->hi <= MMA_SIDE ? dots.rows : 0)
        blocked = block_axis(cx, blocked, row, (int)kernel->extent[row]->hi, true);
    blocked->schedule.dots = columns * dots.count;
    blocked->schedule.kept = has_mma ? dots.rows & kernel_axes(blocked) : 0;
    return blocked;
}

static void threads_for_mma(const Workload *work) {
    enum { WARPS = 8, SHALLOW = 256, HELD_BYTES = 256 };
    const Scheduler *s = work->s;
    Schedule *schedule = s->schedule;
    double blocks = ceil(planned(s->cx, schedule_steps(s->cx, s->kernel, false)) / MMA_SIDE);
    // A block that ends after a round or two leaves the GPU no long tail.
    int warps = work->inner > SHALLOW ? 2 * WARPS : WARPS;
    double held =
        warps == WARPS && blocks <= s->target->multiprocessors ? 2 * HELD_BYTES : HELD_BYTES;
    schedule->outer_threads = MMA_SIDE;
    schedule->inner_threads = QUAD * clamp(work->inner / QUAD, 1, warps);
    schedule->unroll = (int)fmin(floor_power_of_two(held / work->packet_bytes),
                                 ceil(work->inner / schedule->inner_threads));
}

bool threads_for_products(const Workload *work) {
    enum { DEEPEST = 4 };
    const Scheduler *s = work->s;
    Schedule *schedule = s->schedule;
    if (schedule->preset == PRESET_MMA) {
        threads_for_mma(work);
        return true;
    }
    double steps = (double)work->inner_steps->hi;
    double bytes =
        MAX(kernel_dots(s->cx, s->kernel).weight_bytes, 1) * schedule->dots * schedule->vector;
    int wanted = clamp(WEIGHTS_IN_FLIGHT / bytes, 1, 2 * DEEPEST);
    // Siblings share a grid only if their blocks are alike.
    int fewest = steps > WARP ? MIN(BLOCK / 2, floor_power_of_two(steps / 2 / WARP) * WARP) : 1;
    int threads = threads_for(steps, wanted, MAX(wanted, DEEPEST), fewest, 2 * BLOCK);
    if (schedule->vector_outer || !threads ||
        (2 * work->outer < s->target->multiprocessors && steps > 2 * BLOCK))
        return false;
    schedule->inner_threads = threads;
    schedule->unroll = (int)ceil(steps / threads);
    schedule->outer_threads = MAX(1, BLOCK / 2 / threads);
    return true;
}
