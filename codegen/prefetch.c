// Asks L2 for what a thread will load later, where the GPU has too few threads waiting to keep its
// memory busy.
#include "codegen/emitter.h"

#include <math.h>

// No data or predicate decides its address.
static bool is_predictable(Emitter *em, Expr *load) {
    return is_packet_load(em, load) && !(load->args[0]->has & (HAS_LOAD | HAS_WITHIN));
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

void prefetch_later_row(Emitter *em, ExprList loads) {
    // With the 50 MB of an H200, 4 and 8 MB ahead gained 3 to 4%, and 14 MB lost 14%.
    double ahead = em->plan->target.cache_bytes / 8.0;
    const Schedule *schedule = em->schedule;
    ExprList own = {0};
    EACH (load, loads)
        if ((*load)->axes & BY_OUTER && is_predictable(em, *load))
            PUSH(em->cx, own, *load);
    if (schedule->cluster == 1 || !own.count)
        return;
    int distance =
        (int)ceil(ahead / ((double)own.count * PACKET_BYTES * round_steps(em) * schedule->cluster));
    // Rows that mostly start in the first wave would be loaded as soon as they are prefetched.
    if (planned(em->cx, steps_of(em, SLOT_OUTER)) < 8 * distance)
        return;
    line(em, "const %s later = outer + %d;", step_type(em, SLOT_OUTER), distance);
    open_scope(em, "if (later < %s)", value(em, steps_of(em, SLOT_OUTER)));
    Map names = em->names;
    em->names = (Map){0};
    bind_axis(em, SLOT_OUTER, "later");
    int scopes = open_packets(em);
    prefetch_packets(em, own);
    close_scopes(em, scopes + 1);
    em->names = names;
}
