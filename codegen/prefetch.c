// Asks L2 for what a thread will load later, where the GPU has too few threads waiting to keep its
// memory busy.
#include "codegen/emitter.h"

#include <math.h>

bool has_plain_address(const Expr *load) {
    return !(load->args[0]->has & (HAS_LOAD | HAS_WITHIN | HAS_REDUCE | HAS_SEED | HAS_CHECK));
}

static bool is_predictable(Emitter *em, Expr *load) {
    return is_packet_load(em, load) && has_plain_address(load);
}

// At the steps that are bound.
static void prefetch_packets(Emitter *em, ExprList loads) {
    EACH (load, loads)
        if (is_predictable(em, *load))
            line(em, "prefetch(&%s);",
                 place_text(em, (*load)->buffer, at_element(em->cx, (*load)->args[0], 0)));
}

void prefetch_round(Emitter *em, ExprList loads, const char *stride, const char *steps) {
    line(em, "const %s next = first + %s;", step_type(em, SLOT_INNER),
         scaled_sum(em, stride, 1, em->inner_thread));
    open_scope(em, "if (next < %s)", steps);
    bind_axis(em, SLOT_INNER, "next");
    prefetch_packets(em, loads);
    close_scope(em);
}

static void prefetch_row(Emitter *em, ExprList loads, Expr *distance) {
    line(em, "const %s later = outer + %s;", step_type(em, SLOT_OUTER), value(em, distance));
    open_scope(em, "if (later < %s)", value(em, steps_of(em, SLOT_OUTER)));
    Map names = em->names;
    em->names = (Map){0};
    bind_axis(em, SLOT_OUTER, "later");
    ExprList packets = {0};
    EACH (load, loads)
        if ((*load)->axes == BY_OUTER && has_plain_address(*load))
            line(em, "prefetch(&%s);", place_text(em, (*load)->buffer, (*load)->args[0]));
        else if ((*load)->axes & BY_OUTER)
            PUSH(em->cx, packets, *load);
    int scopes = open_packets(em);
    prefetch_packets(em, packets);
    close_scopes(em, scopes + 1);
    em->names = names;
}

void prefetch_later_row(Emitter *em, ExprList loads) {
    int bytes = 0;
    EACH (load, loads)
        bytes += (*load)->axes & BY_OUTER && is_predictable(em, *load) ? PACKET_BYTES : 0;
    if (em->schedule->cluster == 1 || !bytes)
        return;
    int distance = (int)ceil(prefetch_room(&em->plan->target) /
                             ((double)bytes * round_steps(em) * em->schedule->cluster));
    // Rows that mostly start in the first wave would be loaded as soon as they are prefetched.
    if (planned(em->cx, steps_of(em, SLOT_OUTER)) >= 8 * distance)
        prefetch_row(em, loads, index_const(em->cx, distance));
}

void prefetch_next_turn(Emitter *em) {
    prefetch_row(em, kernel_loads(em->cx, em->kernel),
                 index_scale(em->cx, em->schedule->blocks, em->schedule->outer_threads));
}
