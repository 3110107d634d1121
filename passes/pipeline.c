// The order of the passes. Each has the name of its function and of its file.
#include "passes/passes.h"

enum { REFERENCE = 1 << GOAL_REFERENCE, COMPILED = 1 << GOAL_KERNELS, BOTH = REFERENCE | COMPILED };

static bool has_additions(const Plan *plan) {
    return ANY(kernel, plan->kernels, ANY(store, (*kernel)->stores, store->mode == STORE_ADD));
}

static bool has_patches(const Plan *plan) {
    return ANY(kernel, plan->kernels, (*kernel)->patch);
}

#define PASS(function, ...)                                                                        \
    { #function, function, __VA_ARGS__ }

// clang-format off
static const struct {
    const char *name;
    void (*run)(Context *, Plan *);
    int goals;
    bool (*applies)(const Plan *); // if set, what the pass needs to have any work
} passes[] = {
    PASS(lower_graph, BOTH),
    PASS(find_attention, COMPILED),
    PASS(choose_products, BOTH),
    PASS(remove_dead_stores, BOTH),
    PASS(update_in_place, COMPILED),
    PASS(use_equalities, COMPILED),
    PASS(fold_masks, COMPILED),
    PASS(choose_numerics, COMPILED),
    PASS(join_accumulators, COMPILED, has_additions),
    PASS(compose_patches, COMPILED, has_patches),
    PASS(meet_demands, COMPILED),
    PASS(choose_groups, COMPILED),
    PASS(inline_pointwise, COMPILED),
    PASS(remove_dead_stores, COMPILED),
    PASS(adopt_outputs, COMPILED),
    PASS(turn_accumulators, COMPILED, has_additions),
    PASS(share_biases, COMPILED),
    PASS(lend_temporaries, COMPILED),
    PASS(choose_attention, COMPILED),
    PASS(fuse_products, COMPILED),
    PASS(fuse_kernels, COMPILED),
    PASS(recompute_stored, COMPILED),
    PASS(schedule_kernels, COMPILED),
    PASS(peephole, COMPILED),
    PASS(divide_scans_and_sorts, COMPILED),
    PASS(free_early, COMPILED),
    PASS(hoist_constants, COMPILED),
    PASS(group_launches, COMPILED),
    PASS(launch_each, REFERENCE),
    PASS(find_lifetimes, BOTH),
    PASS(reuse_buffers, COMPILED),
};
// clang-format on

void run_passes(Context *cx, Plan *plan, Goal goal, Text *dump) {
    plan->is_reference = goal == GOAL_REFERENCE;
    plan->overrides = read_overrides(cx, plan->graph, plan->forced_schedule);
    for (int i = 0; i < COUNT_OF(passes); i++) {
        if (!(passes[i].goals & 1 << goal) || (passes[i].applies && !passes[i].applies(plan)))
            continue;
        passes[i].run(cx, plan);
        plan_verify(cx, plan, passes[i].name);
        if (dump) {
            text_printf(cx, dump, "%s# after %s\n", i ? "\n" : "", passes[i].name);
            plan_print(cx, dump, plan);
        }
    }
}
