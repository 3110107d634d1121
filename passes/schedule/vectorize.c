// Chooses the side along which a thread's elements run, and how many there are.
#include "passes/schedule/scheduler.h"

#include <math.h>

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

// The axes that the most work for each element does not vary with: a thread that walks them does it
// once.
static AxisSet broadcast_axes(const Scheduler *s) {
    enum { LOAD_COST = 3, WORTHWHILE = 6, FEWEST_POINTS = 8 };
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
                saved += (*node)->op == OP_LOAD ? LOAD_COST : expr_cost(*node);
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
            s->interleaved_rows =
                (int)fmin(stride, (double)SECTOR / dtype_size(access->buffer->dtype));
            return;
        }
    }
}

void choose_reduction_sides(Scheduler *s) {
    Schedule *schedule = s->schedule;
    bool needs_rows = false;
    EACH (node, s->nodes)
        needs_rows |= (*node)->op == OP_REDUCE && (*node)->detail >= REDUCE_SUM_EXP;
    // Only columns can turn an operand through a tile, so they serve where operands disagree.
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

void choose_map_sides(Scheduler *s) {
    Schedule *schedule = s->schedule;
    AxisSet transposed = s->axis_count > 1 ? transposed_axis(s) : 0;
    AxisSet across = transposed || s->axis_count < 2 ? transposed : broadcast_axes(s);
    // Elements that straddle the fastest axis would vary with everything.
    if (!transposed && across &&
        index_alignment(s->cx, s->kernel->extent[schedule->order[0]], 4) < 4)
        across = 0;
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

static int widest_vector(const Scheduler *s) {
    int widest = 1, narrowest = 8;
    EACH (access, s->accesses) {
        if (!is_major(s->accesses, access) ||
            !(access->offset->axes & AXIS_BIT(s->schedule->order[0])))
            continue;
        widest = MAX(widest, dtype_size(access->buffer->dtype));
        narrowest = MIN(narrowest, dtype_size(access->buffer->dtype));
    }
    int vector = MAX(PACKET_BYTES / widest, 4 / narrowest);
    vector = point_cost(s) > 8 || s->reduces ? MIN(vector, 8) : vector;
    // Each element of a column has a state to combine, unless there are many addresses to share.
    enum { MANY_ACCESSES = 10 };
    bool is_window = s->accesses.count >= MANY_ACCESSES && !hoisted_loads(s);
    vector = s->reduces && s->schedule->vector_outer && narrowest <= 2 && point_cost(s) < 60 &&
                     !is_window
                 ? MIN(vector, 4)
                 : vector;
    // So has each a copy of what is hoisted out of the walk along the inner side.
    vector = hoisted_loads(s) >= 4 ? MIN(vector, 4) : vector;
    vector = s->kernel->is_blocked && s->schedule->vector_outer ? MIN(vector, 2) : vector;
    // Dear points that are few are better spread over more threads.
    enum { DEAR = 40, THREADS = 256, CACHED_INSTRUCTIONS = 1600 };
    double points = planned(s->cx, kernel_extent(s->cx, s->kernel, kernel_axes(s->kernel)));
    while (vector > 2 && point_cost(s) > DEAR &&
           points / vector < (double)THREADS * s->target.multiprocessors)
        vector /= 2;
    // Code that runs once from end to end should fit the instruction cache.
    while (vector > 2 && point_cost(s) * vector > CACHED_INSTRUCTIONS)
        vector /= 2;
    return vector;
}

// Whether most warps meet neither end of a row.
static bool has_long_rows(const Scheduler *s) {
    enum { LONG_ROW = 128 };
    return planned(s->cx, s->kernel->extent[s->schedule->order[0]]) >= LONG_ROW;
}

// Narrow accesses to a wide packet leave gaps between neighbouring threads. Along a long row, loads
// of less than a word each lose nothing until a warp's span exceeds one line.
static double gap_factor(const Scheduler *s, const Access *access, int width) {
    enum { WORD = 4 };
    double span = (double)s->schedule->vector / MAX(width, 1);
    if (access->is_store)
        return 2 * sqrt(span);
    if (width && has_long_rows(s))
        span = fmax(1, span * MIN(width * dtype_size(access->buffer->dtype), WORD) / WORD);
    return sqrt(span);
}

// Instructions for one point, where a memory access weighs more than arithmetic does.
static double vector_cost(const Scheduler *s, bool *is_perfect) {
    enum { ACCESS = 12, THREAD = 8, REDUCING_THREAD = 12 };
    Context *cx = s->cx;
    const Schedule *schedule = s->schedule;
    Mapping mapping;
    mapping_init(cx, &mapping, s->kernel);
    double vector = schedule->vector,
           cost = (s->reduces && has_long_rows(s) ? REDUCING_THREAD : THREAD) / vector;
    AxisSet side = schedule->vector_outer ? schedule_outer(s->kernel) : schedule->inner,
            fastest = AXIS_BIT(schedule->order[0]);
    bool has_two_ends = packets_straddle(cx, s->kernel);
    *is_perfect = is_int(mapping.valid, 1);
    EACH (access, s->accesses) {
        if (is_transposed(cx, s->kernel, s->accesses, access))
            continue;
        if (has_two_ends && !access->is_store && !(access->offset->axes & fastest)) {
            cost += ACCESS / vector + 1;
            continue;
        }
        Expr *offset = substitute(&mapping.substitution, access->offset);
        int width = offset->axes & BY_ELEMENT
                        ? access_width(cx, access->buffer, offset, predicate_of_offset(cx, offset),
                                       schedule->vector)
                        : schedule->vector;
        double share = offset->axes & BY_INNER || !schedule->vector_outer ? 1 : 0.25;
        double gaps =
            width < vector && is_major(s->accesses, access) ? gap_factor(s, access, width) : 1;
        cost += share * ACCESS * gaps / MAX(width, 1) + (width ? 0 : share * 2);
        *is_perfect &=
            width >= MIN(schedule->vector, PACKET_BYTES / dtype_size(access->buffer->dtype));
    }
    bool straddles = side != fastest && index_alignment(cx, s->kernel->extent[schedule->order[0]],
                                                        schedule->vector) < vector;
    EACH (node, s->nodes)
        if ((*node)->axes & side && !((*node)->axes & fastest))
            cost += expr_cost(*node) / (has_two_ends ? vector / 2 : straddles ? 1 : vector);
    double points = planned(cx, kernel_extent(cx, s->kernel, side)),
           steps = planned(cx, schedule_steps(cx, s->kernel, !schedule->vector_outer));
    // The packets at a ragged edge move element by element, and hold up their warp.
    return is_int(mapping.valid, 1)
               ? cost
               : cost * steps * vector / points + 1 + ACCESS * fmin(1, 32 / steps);
}

// Instructions for one point that whole packets would not need. A gather finds each address anew,
// and a warp that meets the ragged edge of a row makes each access again, element by element.
static double ragged_cost(const Scheduler *s) {
    enum { ELEMENT = 6 };
    Context *cx = s->cx;
    const Schedule *schedule = s->schedule;
    Mapping mapping;
    mapping_init(cx, &mapping, s->kernel);
    double steps = planned(cx, schedule_steps(cx, s->kernel, !schedule->vector_outer));
    double edges = is_int(mapping.valid, 1) || schedule->vector == 1 ? 0 : fmin(1, WARP / steps);
    double cost = 0;
    EACH (access, s->accesses) {
        if (!(access->offset->axes & AXIS_BIT(schedule->order[0])))
            continue;
        double stride = planned_stride(cx, access->offset, schedule->order[0]);
        bool walks = access->offset->axes & schedule->inner;
        if (walks && !stride && access->offset->has & HAS_LOAD)
            cost += 2 * ELEMENT;
        else if (walks && stride != 1 && !is_transposed(cx, s->kernel, s->accesses, access))
            cost += ELEMENT;
        else
            cost += ELEMENT * edges;
    }
    return cost;
}

// How far each row of the largest access starts past an aligned address.
static Expr *head_for(const Scheduler *s, int vector) {
    const Access *anchor = NULL;
    int fastest = s->schedule->order[0];
    EACH (access, s->accesses)
        if (planned_stride(s->cx, access->offset, fastest) == 1 &&
            !(access->offset->has & (HAS_LOAD | HAS_WITHIN)))
            anchor = !anchor || access->bytes * (1 + access->is_store) >
                                    anchor->bytes * (1 + anchor->is_store)
                         ? access
                         : anchor;
    Expr *zero = index_const(s->cx, 0);
    return anchor ? index_mod(s->cx, substitute_axis(s->cx, anchor->offset, fastest, zero),
                              index_const(s->cx, vector))
                  : zero;
}

void choose_vector(Scheduler *s) {
    Schedule *schedule = s->schedule, plain = *schedule, best = *schedule;
    if (!s->axis_count)
        return;
    AxisSet fastest = AXIS_BIT(schedule->order[0]);
    bool may_peel = !schedule->vector_outer && !s->has_partial_sums &&
                    (!s->reduces || schedule->inner == fastest);
    int forced = s->forced.vector ? 1 << (31 - __builtin_clz((unsigned)s->forced.vector)) : 0;
    double least = INFINITY;
    for (int vector = forced ? forced : widest_vector(s); vector >= MAX(forced, 1); vector /= 2) {
        for (int peeled = 0; peeled <= (may_peel && vector > 1); peeled++) {
            bool is_perfect;
            *schedule = plain;
            schedule->vector = vector;
            schedule->head = peeled ? head_for(s, vector) : plain.head;
            schedule->inner = peeled ? fastest : plain.inner;
            double cost = vector_cost(s, &is_perfect);
            if (is_perfect && least == INFINITY)
                return;
            best = cost < least ? *schedule : best;
            least = fmin(least, cost);
        }
    }
    *schedule = best;
    s->ragged_cost = ragged_cost(s);
}
