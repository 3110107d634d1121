// Replaces each fused kernel with the scheduled ones that realize it.
#include "passes/schedule/scheduler.h"

// Blocks that share rows through memory leave their states in a buffer of the kernel's own.
static void add_split_states(Context *cx, Plan *plan, Kernel *kernel) {
    const Schedule *schedule = &kernel->schedule;
    int bytes = 0;
    EACH (reduce, kernel_reductions(cx, kernel))
        bytes += split_state_bytes(*reduce, schedule->outer_threads *
                                                (schedule->vector_outer ? schedule->vector : 1));
    if (bytes && !is_int(schedule->splits, 1))
        kernel->split_states = plan_add_buffer(
            cx, plan, "states", DT_U8, index_scale(cx, schedule_blocks(cx, kernel), bytes), -1);
}

static void adopt_partial_sums(Context *cx, Plan *plan, const Kernel *kernel) {
    EACH (store, kernel->stores)
        if (store->buffer->id < 0)
            PUSH(cx, plan->boundaries,
                 (Boundary){plan_adopt(cx, plan, store->buffer), store->node, store->node,
                            "the sum runs across the first kernel's rows, so that kernel leaves "
                            "partial sums and the second only finishes them"});
}

void schedule_kernels(Context *cx, Plan *plan) {
    KernelList scheduled = {0};
    EACH (kernel, plan->kernels) {
        Realized made = (*kernel)->kind == KERNEL_LOOPS ? *realized(cx, plan, *kernel)
                                                        : (Realized){.kernels = {kernel, 1, 0}};
        INVARIANT(cx, !made.refusal);
        EACH (part, made.kernels) {
            adopt_partial_sums(cx, plan, *part);
            add_split_states(cx, plan, *part);
            PUSH(cx, scheduled, *part);
        }
    }
    plan->kernels = scheduled;
}
