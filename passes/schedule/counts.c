// Counts the instructions and bytes of a kernel, whatever its threads.
#include "ir/dots.h"
#include "passes/schedule/scheduler.h"

int loaded_bytes(const Scheduler *s, int traversal) {
    ExprList nodes =
        walk_shallow(s->cx, traversal_roots(s->cx, s->kernel, s->schedule->inner, traversal));
    int bytes = 0;
    EACH (node, nodes)
        if ((*node)->op == OP_LOAD && (*node)->axes & s->schedule->inner &&
            (*node)->axes & AXIS_BIT(s->schedule->order[0]))
            bytes += dtype_size((*node)->dtype);
    return bytes;
}

int hoisted_loads(const Scheduler *s) {
    int count = 0;
    EACH (node, s->nodes)
        count += (*node)->op == OP_LOAD && (*node)->axes & AXIS_BIT(s->schedule->order[0]) &&
                 !((*node)->axes & s->schedule->inner) && (*node)->traversal == 0;
    return s->schedule->vector_outer ? count : 0;
}

// What does not vary along the fastest axis is computed once for several points.
double point_cost(const Scheduler *s) {
    AxisSet fastest = AXIS_BIT(s->schedule->order[0]);
    double cost = 1;
    EACH (node, s->nodes) {
        AxisSet axes = (*node)->op == OP_REDUCE ? (*node)->all_axes : (*node)->axes;
        bool each = axes & fastest && axes & s->schedule->inner && (*node)->op != OP_SUM;
        cost += expr_cost(*node) * (each ? 1 : axes & s->schedule->inner ? 1.0 / HOISTING : 0);
    }
    return cost;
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

Packing count_packing(const Scheduler *s) {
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
    // What does not vary along the inner side serves all of a thread's packets. Rows of several
    // blocks count it in full, which leans them towards the wide packets that can be staged.
    enum { ONE_BLOCK = 8192 };
    bool is_short_row =
        s->reduces && planned(cx, kernel_extent(cx, s->kernel, schedule->inner)) <= ONE_BLOCK;
    double fixed_share = schedule->vector_outer ? 0.25 : !is_short_row;
    Packing packing = {.is_perfect = is_int(mapping.valid, 1)};
    EACH (access, s->accesses) {
        if (is_transposed(cx, s->kernel, s->accesses, access))
            continue;
        if (has_two_ends && !access->is_store && !(access->offset->axes & fastest)) {
            cost += ACCESS / vector + 1;
            packing.loads += 2;
            continue;
        }
        Expr *offset = substitute(&mapping.substitution, access->offset);
        int width = offset->axes & BY_ELEMENT
                        ? access_width(cx, access->buffer, offset, predicate_of_offset(cx, offset),
                                       schedule->vector)
                        : schedule->vector;
        Run run = width || access->is_store
                      ? (Run){0}
                      : run_of_load(cx, access->buffer, offset, schedule->vector);
        if (run.length) {
            double loads = (double)run.length / run.width + vector - run.count;
            cost += ACCESS * loads / vector;
            packing.loads += loads;
            packing.is_perfect = false;
            continue;
        }
        double share = offset->axes & BY_INNER ? 1 : fixed_share;
        double gaps =
            width < vector && is_major(s->accesses, access) ? gap_factor(s, access, width) : 1;
        cost += share * ACCESS * gaps / MAX(width, 1) + (width ? 0 : share * 2);
        int whole = MIN(schedule->vector, PACKET_BYTES / dtype_size(access->buffer->dtype));
        packing.is_perfect &= width >= whole;
        double count = offset->axes & BY_ELEMENT ? vector / MAX(1, MIN(width, whole)) : 1;
        if (access->offset->axes & schedule->inner && !access->is_store)
            packing.loads += count;
        else if (access->offset->axes & schedule->inner && is_major(s->accesses, access))
            packing.rewritten_bytes += (count - 1) * access->bytes;
    }
    bool straddles = side != fastest && index_alignment(cx, s->kernel->extent[schedule->order[0]],
                                                        schedule->vector) < vector;
    EACH (node, s->nodes)
        if ((*node)->axes & side && !((*node)->axes & fastest))
            cost += expr_cost(*node) / (has_two_ends ? vector / 2 : straddles ? 1 : vector);
    double points = planned(cx, kernel_extent(cx, s->kernel, side)),
           steps = planned(cx, schedule_steps(cx, s->kernel, !schedule->vector_outer));
    // The packets at a ragged edge move element by element, and hold up their warp.
    packing.cost = is_int(mapping.valid, 1)
                       ? cost
                       : cost * steps * vector / points + 1 + ACCESS * fmin(1, WARP / steps);
    return packing;
}

// Instructions for one point that whole packets would not need. A gather finds each address anew,
// and a warp that meets the ragged edge of a row makes each access again, element by element.
double ragged_cost(const Scheduler *s) {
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

static void count_bytes(const Scheduler *s, Counts *counts) {
    enum { FEWEST_APART = 8 };
    Context *cx = s->cx;
    int fastest = s->schedule->order[0];
    // An element that moves alone costs L2 about a sector, unless neighbouring threads share that.
    double apart =
        s->axis_count ? fmin(1, planned(cx, s->kernel->extent[fastest]) / FEWEST_APART) : 0;
    EACH (access, s->accesses) {
        int size = dtype_size(access->buffer->dtype);
        // Partial sums, whose buffers have no number yet, have a term of their own.
        counts->written_bytes += access->is_store && access->buffer->id >= 0 ? access->bytes : 0;
        if (is_major(s->accesses, access))
            counts->element_bytes = MIN(counts->element_bytes, size);
        if (is_transposed(cx, s->kernel, s->accesses, access)) {
            counts->turned_elements += access->bytes / size;
            counts->tiles++;
        } else if (planned_stride(cx, access->offset, fastest) * size >= SECTOR) {
            counts->strided_bytes +=
                access->bytes / size * SECTOR * (access->is_store ? MAX(apart, 0.5) : apart / 2);
        }
    }
    counts->read_bytes = fmax(0, kernel_bytes(cx, s->kernel) - counts->written_bytes);
    for (int traversal = 1; traversal < s->traversals; traversal++)
        counts->reloaded_bytes +=
            planned(cx, kernel_extent(cx, s->kernel, kernel_axes(s->kernel))) *
            loaded_bytes(s, traversal);
}

// An atomic that is not part of a packet counts twice.
static void count_updates(const Scheduler *s, Counts *counts) {
    Context *cx = s->cx;
    EACH (store, s->kernel->stores) {
        double bytes = planned(cx, kernel_extent(cx, s->kernel, store->domain)) * sizeof(float);
        if (store->mode == STORE_PARTIAL)
            counts->partial_bytes += planned_bytes(cx, store->buffer);
        else if (store->mode != STORE_SET)
            counts->atomic_bytes +=
                bytes * (planned_stride(cx, store->offset, s->schedule->order[0]) == 1 ? 1 : 2);
    }
}

Counts count_work(const Scheduler *s) {
    const Schedule *schedule = s->schedule;
    int vector = schedule->vector, cells = schedule->vector_outer ? vector : 1;
    Counts counts = {.kept = planned(s->cx, schedule_kept_groups(s->cx, s->kernel)),
                     .outer_steps = planned(s->cx, schedule_steps(s->cx, s->kernel, false)),
                     .operations = vector,
                     .hoisted_words = hoisted_loads(s) * vector,
                     .element_bytes = PACKET_BYTES};
    count_bytes(s, &counts);
    count_updates(s, &counts);
    // One instruction of the tensor cores does for a whole tile.
    double share = schedule->preset == PRESET_MMA ? 1.0 / (2 * MMA_SIDE) : 1;
    EACH (node, s->nodes) {
        const Expr *e = *node;
        AxisSet axes = e->op == OP_REDUCE ? e->all_axes : e->axes;
        bool each = axes & AXIS_BIT(schedule->order[0]) && e->op != OP_SUM;
        double cost = expr_cost(e) * share;
        // Few threads run an epilogue.
        bool is_epilogue = s->traversals == 1 && e->has & HAS_REDUCE;
        if (axes & schedule->inner)
            counts.operations += cost * (each ? vector : 1);
        else if (axes && !is_epilogue)
            counts.hoisted += cost * (each ? cells : 1);
        if (each && axes & schedule->inner && (e->traversal == 0 || e->op == OP_REDUCE))
            counts.first_operations += cost * vector;
        counts.state_words += e->op == OP_REDUCE ? reduce_state_bytes(e) / 4.0 * cells : 0;
    }
    return counts;
}
