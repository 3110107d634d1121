// Chooses one kernel's schedule: propose, override, make legal.
#include "passes/schedule/scheduler.h"

bool choose_schedule(Context *cx, const Plan *plan, Kernel *kernel, AxisSet inner) {
    Schedule *schedule = &kernel->schedule;
    *schedule = (Schedule){.preset = schedule->preset,
                           .inner = inner,
                           .dots = schedule->dots,
                           .kept = schedule->kept,
                           .head = index_const(cx, 0),
                           .vector = 1,
                           .resident = true,
                           .cluster = 1};
    Scheduler s = {.cx = cx,
                   .target = &plan->target,
                   .kernel = kernel,
                   .schedule = schedule,
                   .accesses = kernel_accesses(cx, kernel),
                   .nodes = kernel_nodes(cx, kernel, 0),
                   .reduces = inner != 0};
    s.axis_count = order_axes(cx, kernel, s.accesses, schedule->order);
    EACH (store, kernel->stores)
        s.has_partial_sums |= store->mode == STORE_PARTIAL;
    choose_sides(&s);
    Schedule forced = forced_numbers(cx, plan, kernel);
    // Every other number counts packets, so the vector is settled first.
    choose_vector(&s, forced.vector);
    forced.vector = forced.dots = -1;
    s.traversals = traversal_count(cx, kernel, schedule->inner);
    Workload work = propose_threads(&s, forced.rank);
    forced.rank = -1;
    override_schedule(&work, &forced);
    if (!make_legal(&work))
        return plan->overrides.count &&
               choose_schedule(cx, &(Plan){.target = plan->target}, kernel, inner);
    Grid grid = {planned(cx, schedule->blocks), planned(cx, schedule->splits)};
    kernel->estimate = estimate(&work, grid);
    double blocks = planned(cx, schedule_blocks(cx, kernel));
    // A column's splits were chosen to fill one wave, and one register too many would make it two.
    if (schedule->preset == PRESET_COLUMN && !schedule->dots && !schedule->occupancy)
        schedule->occupancy = occupancy_of_one_wave(&work, blocks);
    schedule->compute_bound = forced.compute_bound < 0
                                  ? is_compute_bound(s.target, &kernel->estimate, blocks)
                                  : forced.compute_bound;
    return true;
}
