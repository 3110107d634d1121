// Where packets run along the outer side, proposes the shapes of a block, their unrolls, and their
// clusters or splits, for the cost model to rank.
#include "passes/schedule/scheduler.h"

#include <stdlib.h>

typedef struct {
    int inner_threads, outer_threads, unroll, cluster;
    bool resident, lean;
    Grid grid;
    double time;
} Candidate;

typedef struct {
    const Workload *work;
    bool keeps_all; // and not only the best
    VEC(Candidate) list;
} Ranking;

static void adopt(Schedule *schedule, const Candidate *c) {
    schedule->inner_threads = c->inner_threads;
    schedule->outer_threads = c->outer_threads;
    schedule->unroll = c->unroll;
    schedule->cluster = c->cluster;
    schedule->resident = c->resident;
    schedule->lean = c->lean;
}

// The threads that share the inner side.
static double sharers(const Candidate *c) {
    return c->grid.splits * c->cluster * c->inner_threads;
}

static void consider(Ranking *r, Candidate c) {
    const Workload *work = r->work;
    c.resident = !work->s->reduces || (double)work->inner_steps->hi <= sharers(&c) * c.unroll;
    c.lean = c.resident && work->s->traversals > 1 && c.unroll > work->room;
    adopt(work->s->schedule, &c);
    c.time = estimate(work, c.grid).total;
    if (r->keeps_all || !r->list.count)
        PUSH(work->s->cx, r->list, c);
    else if (c.time < r->list.items->time)
        *r->list.items = c;
}

// The packets of a thread go in rounds of like size. A map has a block for each round. A loop keeps
// as many loads in flight as fit, or half: the model tells shallower ones apart too poorly.
static void consider_rounds(Ranking *r, Candidate c) {
    const Workload *work = r->work;
    double packets = ceil(work->inner / sharers(&c));
    // On an H200, tiles of more than four packets for each thread were mostly slower.
    int deepest =
        (int)fmin(packets, MIN(work->lean_room,
                               work->s->schedule->preset == PRESET_TILE ? 4 : LARGEST_UNROLL));
    for (int most = deepest; most >= (work->s->reduces ? MAX(1, deepest / 2) : MIN(deepest, 2));
         most /= 2) {
        double rounds = ceil(packets / most);
        c.unroll = (int)ceil(packets / rounds);
        c.grid.splits = work->s->reduces ? c.grid.splits : rounds;
        consider(r, c);
    }
}

// A thread takes all its packets at once if it can hold them.
static void consider_sharing(Ranking *r, Candidate c) {
    const Workload *work = r->work;
    double packets = ceil((double)work->inner_steps->hi / sharers(&c));
    if (work->s->reduces && packets <= work->lean_room) {
        c.unroll = (int)packets;
        consider(r, c);
    } else {
        consider_rounds(r, c);
    }
}

static void consider_block(Ranking *r, int inner_threads, int outer_threads) {
    const Workload *work = r->work;
    const Scheduler *s = work->s;
    double groups = ceil(work->outer / outer_threads), packets = ceil(work->inner / inner_threads);
    int threads = inner_threads * outer_threads;
    Candidate c = {inner_threads, outer_threads, .cluster = 1, .grid = {groups, 1}};
    consider_sharing(r, c);
    if (!s->reduces)
        return;
    // Later traversals need the result in every block, so those share a column in a cluster.
    for (c.cluster = 2; s->traversals > 1 && c.cluster <= fmin(s->target->max_cluster, packets);
         c.cluster *= 2)
        consider_sharing(r, c);
    c.cluster = 1;
    // As many splits as give each multiprocessor a whole number of blocks.
    int step = 2 * BLOCK;
    for (int filled = step; s->traversals == 1 && groups <= MAX_TICKETS &&
                            filled <= s->target->threads_per_multiprocessor;
         filled += step) {
        int blocks = filled / threads * s->target->multiprocessors;
        double splits = floor(fmin(blocks / groups, fmin(packets / 2, LARGEST_BLOCK)));
        if (splits > c.grid.splits) {
            c.grid.splits = splits;
            consider_sharing(r, c);
        }
    }
}

static void consider_width(Ranking *r, int across) {
    const Workload *work = r->work;
    int last = 0, multiple = WARP / MIN(WARP, across & -across);
    int64_t depth = ceil_power_of_two((int64_t)work->inner);
    for (int block = BLOCK / 2; block <= (work->s->reduces ? 2 * BLOCK : BLOCK); block *= 2) {
        int down = MAX(multiple, (int)MIN(floor_power_of_two((double)block / across), depth));
        if (down > last)
            consider_block(r, down, across);
        last = down;
    }
}

static int sooner(const void *a, const void *b) {
    const Candidate *first = a, *second = b;
    return (first->time > second->time) - (first->time < second->time);
}

double rank_candidates(const Workload *work, int rank) {
    Schedule *schedule = work->s->schedule;
    Ranking r = {work, rank > 1};
    // A group spans a sector at least, and leaves at most a quarter of the threads idle.
    int narrowest = SECTOR / (schedule->vector * work->counts.element_bytes);
    for (int across = floor_power_of_two(fmin(narrowest, work->outer)); across <= BLOCK;
         across *= 2)
        if (3 * ceil(work->outer / across) * across <= 4 * work->outer)
            consider_width(&r, across);
    // A short side can also be taken whole.
    int whole =
        (int)(work->outer <= WARP ? work->outer : WARP * ceil(fmin(work->outer, BLOCK) / WARP));
    if (whole & (whole - 1) || !r.list.count)
        consider_width(&r, whole);
    SORT(r.list, sooner);
    const Candidate *chosen = &r.list.items[clamp(rank, 1, r.list.count) - 1];
    adopt(schedule, chosen);
    schedule->resident = true;
    return chosen->grid.splits > 1 ? chosen->grid.splits : 0;
}
