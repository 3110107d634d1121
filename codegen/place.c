// Where a thread stands: its block, its row, and the packets that it has in a round.
#include "codegen/emitter.h"
#include "ir/dots.h"

Expr *steps_of(const Emitter *em, int slot) {
    Expr *axis = em->mapping.axis[slot];
    return axis->op == OP_AXIS ? axis->args[0] : index_const(em->cx, 1);
}

void bind_axis(Emitter *em, int slot, const char *name) {
    if (!is_const(em->mapping.axis[slot]))
        bind(em, em->mapping.axis[slot], name);
}

Expr *sharers(const Emitter *em) {
    return index_scale(em->cx, em->schedule->splits, em->schedule->cluster);
}

// A step may run past its side by a group, so its type leaves room.
const char *step_type(const Emitter *em, int slot) {
    return steps_of(em, slot)->hi > INT32_MAX / 2 ? "long long" : "int";
}

const char *last_step(Emitter *em, int slot, int run) {
    Expr *steps = steps_of(em, slot);
    return is_const(steps) ? bare_value(em, index_offset(em->cx, steps, -run))
                           : format(em->cx, "%s - %d", value(em, steps), run);
}

const char *part_text(const Emitter *em) {
    return em->schedule->unroll > 1 ? "part" : "0";
}

const char *part_index(const Emitter *em) {
    return subscript(em, "part", em->schedule->unroll);
}

int round_steps(const Emitter *em) {
    return em->schedule->unroll * em->schedule->inner_threads;
}

// A cluster's blocks take turns along the row, so that one that is shorter than they have room for
// still keeps them all busy.
static bool blocks_alternate(const Emitter *em) {
    return em->schedule->resident && em->schedule->cluster > 1 && !em->tiled.count;
}

int open_packets(Emitter *em) {
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule;
    Expr *steps = steps_of(em, SLOT_INNER),
         *covered = index_scale(cx, sharers(em), round_steps(em));
    bool exact = schedule->resident
                     ? covered == steps
                     : index_exact_div(cx, steps, index_const(cx, round_steps(em))) != NULL;
    const char *limit = exact || em->is_whole_round ? NULL : value(em, steps);
    bool is_declared = em->scope->has_step;
    em->scope->has_step = schedule->unroll == 1;
    const char *part = open_unrolled(em, "part", schedule->unroll);
    int stride = schedule->inner_threads * (blocks_alternate(em) ? schedule->cluster : 1);
    if (!is_declared)
        line(em, "const %s inner = %s;", step_type(em, SLOT_INNER),
             scaled_sum(em, em->first, 1, scaled_sum(em, part, stride, em->inner_thread)));
    bind_axis(em, SLOT_INNER, "inner");
    if (limit)
        open_scope(em, "if (inner < %s)", limit);
    return limit ? 2 : 1;
}

// Declares one digit of a number, lowest first, and leaves the digits above it in `rest`.
static const char *take_digit(Emitter *em, const char *name, const char **rest, Expr *count,
                              bool is_last) {
    if (is_int(count, 1))
        return "0";
    const char *base = is_last ? NULL : value(em, count);
    line(em, "const int %s = %s;", name, base ? format(em->cx, "%s %% %s", *rest, base) : *rest);
    *rest = base ? format(em->cx, "%s / %s", *rest, base) : *rest;
    return name;
}

void locate_thread(Emitter *em) {
    const Schedule *schedule = em->schedule;
    const char *rest = "threadIdx.x";
    Expr *inner = index_const(em->cx, schedule->inner_threads),
         *outer = index_const(em->cx, schedule->outer_threads);
    if (schedule->vector_outer)
        em->outer_thread = take_digit(em, "outer_thread", &rest, outer, is_int(inner, 1));
    em->inner_thread =
        take_digit(em, "inner_thread", &rest, inner, schedule->vector_outer || is_int(outer, 1));
    if (!schedule->vector_outer)
        em->outer_thread = take_digit(em, "outer_thread", &rest, outer, true);
}

static const char *widened(const Emitter *em, int slot, const char *digit) {
    return *step_type(em, slot) == 'l' && *digit != '0' ? format(em->cx, "(long long)%s", digit)
                                                        : digit;
}

// Blocks that are neighbours in memory, or in a cluster, are neighbours in the grid.
void locate_block(Emitter *em, const char *block) {
    const Schedule *schedule = em->schedule;
    Expr *shares = sharers(em), *groups = schedule->blocks, *kept = steps_of(em, SLOT_KEPT);
    bool has_mma = schedule->preset == PRESET_MMA;
    kept = index_ceil_div(em->cx, kept, index_const(em->cx, has_mma ? MMA_SIDE : 1));
    // Where the host chooses the number of splits, the grid's size gives it.
    if (schedule->splits->op == OP_SELECT && em->launch->parts.count == 1 && !schedule->kept) {
        line(em, "const int splits = gridDim.x / %s;", value(em, schedule->blocks));
        bind(em, schedule->splits, "splits");
    }
    bool groups_first = schedule->vector_outer && schedule->cluster == 1;
    bool is_whole = is_int(kept, 1);
    if (groups_first)
        em->group = take_digit(em, "group", &block, groups, is_whole && is_int(shares, 1));
    const char *share =
        take_digit(em, "share", &block, shares, is_whole && (groups_first || is_int(groups, 1)));
    if (!groups_first)
        em->group = take_digit(em, "group", &block, groups, is_whole);
    em->kept_group = take_digit(em, has_mma ? "kept_group" : "kept", &block, kept, true);
    if (!has_mma)
        bind_axis(em, SLOT_KEPT, em->kept_group);
    em->first = schedule->resident && *share == '0' ? "0" : "first";
    if (schedule->resident && schedule->inner && *share != '0')
        line(em, "const %s first = %s;", step_type(em, SLOT_INNER),
             scaled_sum(em, widened(em, SLOT_INNER, share),
                        blocks_alternate(em) ? schedule->inner_threads : round_steps(em), "0"));
}

// A thread past the last row repeats that row, so that it reaches every barrier, and stores
// nothing.
bool open_rows(Emitter *em) {
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule;
    Expr *steps = steps_of(em, SLOT_OUTER), *threads = index_const(cx, schedule->outer_threads);
    bool loops = schedule->blocks != index_ceil_div(cx, steps, threads);
    const char *type = step_type(em, SLOT_OUTER), *limit = value(em, steps);
    const char *base =
        scaled_sum(em, widened(em, SLOT_OUTER, em->group), schedule->outer_threads, "0");
    if (loops) {
        const char *stride =
            bare_value(em, index_scale(cx, schedule->blocks, schedule->outer_threads));
        line(em, "#pragma unroll 1");
        open_scope(em, "for (%s base = %s; base < %s; base += %s)", type, base, limit, stride);
        base = "base";
    }
    if (schedule->paced) {
        line(em, "const Pace pace(&control->tickets[%d], %s, %s, %s);", em->tickets++,
             schedule->outer_threads > 1 ? format(cx, "base / %d", schedule->outer_threads) : base,
             bare_value(em, index_ceil_div(cx, steps, threads)), bare_value(em, schedule->blocks));
        em->launch->uses_control = true;
    }
    em->base = base;
    em->repeats = loops || !schedule->resident;
    const char *outer = scaled_sum(em, base, 1, em->outer_thread);
    if (!index_exact_div(cx, steps, threads)) {
        line(em, "const bool %s = %s < %s;", em->live = "live", outer, limit);
        outer = format(cx, "live ? %s : %s", outer, last_step(em, SLOT_OUTER, 1));
    }
    if (!is_int(steps, 1))
        line(em, "const %s outer = %s;", type, outer);
    bind_axis(em, SLOT_OUTER, "outer");
    return loops;
}

void close_rows(Emitter *em) {
    // With one barrier to a row, the next row could overwrite states that are still being read.
    bool overwrites =
        em->shared_bytes && kernel_reductions(em->cx, em->kernel).count && em->traversals <= 2;
    if (em->schedule->paced || overwrites)
        line(em, em->schedule->paced ? "pace.keep();" : "__syncthreads();");
    close_scope(em);
    admit_if(em, ADMIT_AFTER_LOOPS);
}
