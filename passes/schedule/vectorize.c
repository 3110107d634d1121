// Chooses how many elements a packet has, and whether rows start with a short one.
#include "ir/dots.h"
#include "passes/schedule/scheduler.h"

// A packet of 32 bytes takes two loads that each use half of every sector, and L1 then limits a
// norm that loads float32 weights for each row. Partial sums have no registers for more packets.
static bool has_wide_weights(const Scheduler *s) {
    const Schedule *schedule = s->schedule;
    return s->reduces && !schedule->vector_outer && !s->has_partial_sums &&
           ANY(access, s->accesses,
               !is_major(s->accesses, access) && dtype_size(access->buffer->dtype) >= 4 &&
                   planned_stride(s->cx, access->offset, schedule->order[0]) == 1);
}

static int widest_vector(const Scheduler *s) {
    int widest = 1, narrowest = 8;
    EACH (access, s->accesses) {
        if (!is_major(s->accesses, access) ||
            !(access->offset->axes & AXIS_BIT(s->schedule->order[0])) ||
            (!s->schedule->vector_outer && is_transposed(s->cx, s->kernel, s->accesses, access)))
            continue;
        widest = MAX(widest, dtype_size(access->buffer->dtype));
        narrowest = MIN(narrowest, dtype_size(access->buffer->dtype));
    }
    int vector = MAX(PACKET_BYTES / widest, 4 / narrowest);
    if (s->schedule->dots && !s->schedule->vector_outer)
        return MAX(vector, widest > 2 && kernel_dots(s->cx, s->kernel).weight_bytes < 2 ? 8 : 1);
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
    vector = has_wide_weights(s) ? MIN(vector, 4) : vector;
    vector = s->kernel->is_blocked && s->schedule->vector_outer ? MIN(vector, 2) : vector;
    // Where points are few and cost much arithmetic, narrower packets spread them over more
    // threads.
    enum { COSTLY = 40, THREADS = 256, CACHED_INSTRUCTIONS = 1600 };
    double points = planned(s->cx, kernel_extent(s->cx, s->kernel, kernel_axes(s->kernel)));
    while (vector > 2 && point_cost(s) > COSTLY &&
           points / vector < (double)THREADS * s->target->multiprocessors)
        vector /= 2;
    // Code that runs once from end to end should fit the instruction cache.
    while (vector > 2 && point_cost(s) * vector > CACHED_INSTRUCTIONS)
        vector /= 2;
    return vector;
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

void choose_vector(Scheduler *s, int forced) {
    Schedule *schedule = s->schedule, plain = *schedule, best = *schedule;
    if (!s->axis_count)
        return;
    AxisSet fastest = AXIS_BIT(schedule->order[0]);
    bool may_peel = !schedule->vector_outer && !s->has_partial_sums && !schedule->dots &&
                    (!s->reduces || schedule->inner == fastest);
    int narrowest = schedule->preset == PRESET_MMA ? QUAD : 1;
    int widest = MAX(narrowest, forced > 0 ? floor_power_of_two(forced) : widest_vector(s));
    double least = INFINITY;
    for (int vector = widest; vector >= (forced > 0 ? widest : narrowest); vector /= 2) {
        for (int peeled = 0; peeled <= (may_peel && vector > 1); peeled++) {
            *schedule = plain;
            schedule->vector = vector;
            schedule->head = peeled ? head_for(s, vector) : plain.head;
            schedule->inner = peeled ? fastest : plain.inner;
            Packing packing = count_packing(s);
            if (packing.cost >= least)
                continue;
            s->packing = packing;
            if (packing.is_perfect && least == INFINITY)
                return;
            best = *schedule;
            least = packing.cost;
        }
    }
    *schedule = best;
    s->ragged_cost = ragged_cost(s);
}
