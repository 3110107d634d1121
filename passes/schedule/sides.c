// Chooses the preset, and the side along which packets run, from the strides of the accesses.
#include "passes/schedule/scheduler.h"

// The points of the axes that are faster than this one.
static double points_within(const Scheduler *s, int slot) {
    double points = 1;
    for (const int *at = s->schedule->order; *at != slot; at++)
        points *= planned(s->cx, s->kernel->extent[*at]);
    return points;
}

// An axis along which a large operand is adjacent, while it is not along the kernel's fastest.
static AxisSet transposed_axis(const Scheduler *s) {
    enum { FEWEST = 8 };
    int fastest = s->schedule->order[0];
    EACH (access, s->accesses) {
        if (!is_major(s->accesses, access) ||
            planned_stride(s->cx, access->offset, fastest) < FEWEST)
            continue;
        EACH_AXIS (slot, access->offset->axes)
            if (planned_stride(s->cx, access->offset, slot) == 1 &&
                planned(s->cx, s->kernel->extent[slot]) >= FEWEST &&
                points_within(s, slot) >= FEWEST)
                return AXIS_BIT(slot);
    }
    return 0;
}

// In instructions for each element. Neighbouring threads that each load several packets, as of
// floats for a mask of bytes, make every load span as many more lines. A small kernel does not
// notice, and can only ride with another if it is flat.
static int load_cost(const Scheduler *s, const Expr *load) {
    enum { LOAD_COST = 3 };
    int stored = 1;
    EACH (store, s->kernel->stores)
        stored = MAX(stored, dtype_size(store->buffer->dtype));
    bool is_wide = dtype_size(load->dtype) >= 4 * stored &&
                   kernel_bytes(s->cx, s->kernel) > launch_as_bytes(s->target);
    return is_wide ? 2 * LOAD_COST : LOAD_COST;
}

// The axes that the most work for each element does not vary with: a thread that walks them does it
// once.
static AxisSet broadcast_axes(const Scheduler *s) {
    enum { WORTHWHILE = 6, FEWEST_POINTS = 8 };
    AxisSet all = kernel_axes(s->kernel), fastest = AXIS_BIT(s->schedule->order[0]), best = 0;
    int most = WORTHWHILE - 1;
    EACH (access, s->accesses) {
        AxisSet axes = all & ~access->offset->axes;
        if (!axes || axes & fastest || axes == best ||
            planned(s->cx, kernel_extent(s->cx, s->kernel, axes)) < FEWEST_POINTS)
            continue;
        int saved = 0;
        EACH (node, s->nodes)
            if ((*node)->axes & fastest && !((*node)->axes & axes) && (*node)->dtype != DT_INDEX)
                saved += (*node)->op == OP_LOAD ? load_cost(s, *node) : expr_cost(*node);
        best = saved > most ? axes : best;
        most = MAX(most, saved);
    }
    return best;
}

// The axes that resampling's positions do not vary with, where it runs along the fastest.
static AxisSet unsampled_axes(const Scheduler *s) {
    enum { FEWEST_POINTS = 8 };
    AxisSet sampled = 0;
    EACH (node, s->nodes)
        if ((*node)->op == OP_CAST && (*node)->dtype == DT_INDEX &&
            is_float((*node)->args[0]->dtype))
            sampled |= (*node)->axes;
    AxisSet rest = kernel_axes(s->kernel) & ~sampled;
    return sampled & AXIS_BIT(s->schedule->order[0]) &&
                   planned(s->cx, kernel_extent(s->cx, s->kernel, rest)) >= FEWEST_POINTS
               ? rest
               : 0;
}

static void make_fastest(Schedule *schedule, int slot) {
    for (int at = 0, moving = slot; at == 0 || moving != slot; at++) {
        int displaced = schedule->order[at];
        schedule->order[at] = moving;
        moving = displaced;
    }
}

// Rows whose elements alternate in memory become neighbours, so that a block reads whole sectors.
static void gather_interleaved_rows(Scheduler *s) {
    Schedule *schedule = s->schedule;
    int fastest = schedule->order[0];
    EACH (access, s->accesses) {
        double stride = planned_stride(s->cx, access->offset, fastest);
        EACH_AXIS (slot, access->offset->axes & ~schedule->inner) {
            if (stride < 2 || planned_stride(s->cx, access->offset, slot) != 1 ||
                !is_major(s->accesses, access))
                continue;
            make_fastest(schedule, slot);
            make_fastest(schedule, fastest);
            double rows =
                planned(s->cx, kernel_extent(s->cx, s->kernel, schedule_outer(s->kernel)));
            int size = dtype_size(access->buffer->dtype);
            // Four rows of a loaded tile were as fast as any more on an H100.
            bool is_loaded_tile =
                !access->is_store && is_transposed(s->cx, s->kernel, s->accesses, access);
            int most = is_loaded_tile ? 4 : SECTOR / size;
            s->interleaved_rows = (int)fmin(
                fmin(stride, most), floor_power_of_two(1.1 * rows / s->target->multiprocessors));
            return;
        }
    }
}

static void choose_reduction_sides(Scheduler *s) {
    Schedule *schedule = s->schedule;
    bool needs_rows =
        ANY(node, s->nodes, (*node)->op == OP_REDUCE && (*node)->detail >= REDUCE_SUM_EXP);
    // Columns have the larger tiles, so they serve where operands disagree.
    AxisSet kept =
        schedule->inner & AXIS_BIT(schedule->order[0]) ? transposed_axis(s) & ~schedule->inner : 0;
    if (kept && !needs_rows && !s->has_partial_sums &&
        traversal_count(s->cx, s->kernel, schedule->inner) == 1)
        make_fastest(schedule, first_axis(kept));
    schedule->vector_outer = !needs_rows && !(schedule->inner & AXIS_BIT(schedule->order[0]));
    schedule->preset = schedule->vector_outer ? PRESET_COLUMN : PRESET_ROW;
    if (!schedule->vector_outer)
        gather_interleaved_rows(s);
}

static void choose_map_sides(Scheduler *s) {
    Schedule *schedule = s->schedule;
    AxisSet transposed = s->axis_count > 1 ? transposed_axis(s) : 0;
    AxisSet across = transposed || s->axis_count < 2 ? transposed : broadcast_axes(s);
    across = across || s->axis_count < 2 ? across : unsampled_axes(s);
    // Either axis can go through the tile, so elements take the one that makes whole packets.
    if (transposed && index_alignment(s->cx, s->kernel->extent[schedule->order[0]], 2) < 2 &&
        index_alignment(s->cx, s->kernel->extent[first_axis(transposed)], 4) == 4) {
        across = AXIS_BIT(schedule->order[0]);
        make_fastest(schedule, first_axis(transposed));
    }
    schedule->preset = transposed ? PRESET_TILE : PRESET_MAP;
    schedule->vector_outer = across != 0;
    schedule->inner = across ? across : kernel_axes(s->kernel);
}

void choose_sides(Scheduler *s) {
    Schedule *schedule = s->schedule;
    // A product's packets run along its depth wherever its weights allow.
    for (int i = 0; schedule->dots && schedule->preset != PRESET_COLUMN && i < s->axis_count; i++) {
        if (schedule->inner & AXIS_BIT(schedule->order[i])) {
            make_fastest(schedule, schedule->order[i]);
            return;
        }
    }
    (s->reduces ? choose_reduction_sides : choose_map_sides)(s);
}
