// Where a thread stands: its block, its row, and the packets that it has in a round.
#include "codegen/emitter.h"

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

const char *part_index(const Emitter *em) {
    return em->schedule->unroll > 1 ? "[part]" : "";
}

int round_steps(const Emitter *em) {
    return em->schedule->unroll * em->schedule->inner_threads;
}

// A cluster has room for the longest row of its variant. Its blocks take turns along the row, so
// that a shorter one still keeps them all busy.
static bool blocks_alternate(const Emitter *em) {
    return em->schedule->resident && em->schedule->cluster > 1 && !em->tiled.count &&
           !is_const(steps_of(em, SLOT_INNER));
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
    if (schedule->unroll > 1)
        open_unrolled(em, "part", schedule->unroll);
    else
        open_scope(em, "%s", "");
    line(em, "const %s inner = first + %sinner_thread;", step_type(em, SLOT_INNER),
         schedule->unroll > 1
             ? format(cx, "part * %d + ",
                      schedule->inner_threads * (blocks_alternate(em) ? schedule->cluster : 1))
             : "");
    bind_axis(em, SLOT_INNER, "inner");
    if (limit)
        open_scope(em, "if (inner < %s)", limit);
    return limit ? 2 : 1;
}

void locate_thread(Emitter *em) {
    const Schedule *schedule = em->schedule;
    int fast = schedule->vector_outer ? schedule->outer_threads : schedule->inner_threads;
    int slow = schedule->vector_outer ? schedule->inner_threads : schedule->outer_threads;
    const char *sides[] = {"inner", "outer"};
    line(em, "const int %s_thread = %s, %s_thread = %s;", sides[schedule->vector_outer],
         fast == 1   ? "0"
         : slow == 1 ? "threadIdx.x"
                     : format(em->cx, "threadIdx.x %% %d", fast),
         sides[!schedule->vector_outer],
         slow == 1 ? "0" : format(em->cx, "threadIdx.x / %d", fast));
}

// Blocks that are neighbours in memory, or in a cluster, are neighbours in the grid.
void locate_block(Emitter *em, const char *block) {
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule;
    struct {
        const char *name;
        Expr *count;
    } digits[] = {
        {"share", sharers(em)}, {"group", schedule->blocks}, {"kept", steps_of(em, SLOT_KEPT)}};
    // What the host chose among several numbers shows in the size of the grid.
    if (schedule->splits->op == OP_SELECT && em->launch->parts.count == 1 && !schedule->kept) {
        line(em, "const int splits = gridDim.x / %s;", value(em, schedule->blocks));
        bind(em, schedule->splits, "splits");
    }
    bool groups_first = schedule->vector_outer && schedule->cluster == 1;
    for (int i = 0; i < COUNT_OF(digits); i++) {
        int at = i < 2 && groups_first ? 1 - i : i;
        bool is_last = true;
        for (int later = i + 1; later < COUNT_OF(digits); later++)
            is_last &= is_int(digits[later < 2 && groups_first ? 1 - later : later].count, 1);
        if (is_int(digits[at].count, 1)) {
            if (at == 1)
                line(em, "const int group = 0;");
            continue;
        }
        const char *count = is_last ? NULL : value(em, digits[at].count);
        line(em, "const int %s = %s;", digits[at].name,
             is_last ? block : format(cx, "%s %% %s", block, count));
        block = is_last ? block : format(cx, "%s / %s", block, count);
    }
    bind_axis(em, SLOT_KEPT, "kept");
    if (schedule->resident && em->schedule->inner)
        line(em, "const %s first = %s;", step_type(em, SLOT_INNER),
             is_int(sharers(em), 1)
                 ? "0"
                 : format(cx, "(%s)share * %d", step_type(em, SLOT_INNER),
                          blocks_alternate(em) ? schedule->inner_threads : round_steps(em)));
}

// A thread past the last row repeats that row, so that it reaches every barrier, and stores
// nothing.
bool open_rows(Emitter *em) {
    Context *cx = em->cx;
    const Schedule *schedule = em->schedule;
    Expr *steps = steps_of(em, SLOT_OUTER), *threads = index_const(cx, schedule->outer_threads);
    bool loops = schedule->blocks != index_ceil_div(cx, steps, threads);
    const char *type = step_type(em, SLOT_OUTER), *limit = value(em, steps);
    const char *base = schedule->outer_threads == 1
                           ? "group"
                           : format(cx, "%sgroup * %d", *type == 'l' ? "(long long)" : "",
                                    schedule->outer_threads);
    if (loops) {
        const char *stride =
            bare_value(em, index_scale(cx, schedule->blocks, schedule->outer_threads));
        line(em, "#pragma unroll 1");
        open_scope(em, "for (%s base = %s; base < %s; base += %s)", type, base, limit, stride);
        base = "base";
    }
    em->base = base;
    em->repeats = loops || !schedule->resident;
    if (index_exact_div(cx, steps, threads)) {
        line(em, "const %s outer = %s + outer_thread;", type, base);
    } else {
        line(em, "const bool live = %s + outer_thread < %s;", base, limit);
        line(em, "const %s outer = live ? %s + outer_thread : %s - 1;", type, base, limit);
        em->live = "live";
    }
    bind_axis(em, SLOT_OUTER, "outer");
    return loops;
}
