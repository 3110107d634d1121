// For the reference evaluator, each kernel is a launch of its own.
#include "passes/passes.h"

void launch_each(Context *cx, Plan *plan) {
    EACH (kernel, plan->kernels) {
        Launch launch = {.name = format(cx, "step_%d", plan->launches.count)};
        PUSH(cx, launch.parts, *kernel);
        PUSH(cx, plan->launches, launch);
    }
}
