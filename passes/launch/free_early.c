// A kernel that only turns a library's result into outputs runs right after it, which frees that
// result sooner.
#include "ir/uses.h"
#include "passes/passes.h"

static bool writes_only_outputs(Context *cx, const Kernel *kernel) {
    return kernel->kind == KERNEL_LOOPS &&
           EVERY(buffer, kernel_writes(cx, kernel), (*buffer)->kind == BUFFER_OUTPUT);
}

void free_early(Context *cx, Plan *plan) {
    int count = plan->kernels.count;
    Uses uses = find_uses(cx, plan);
    int *place = NEW_ARRAY(cx, int, count); // by step: the one that it now follows, or itself
    KernelList *places = NEW_ARRAY(cx, KernelList, count);
    for (int at = 0; at < count; at++) {
        Kernel *kernel = plan->kernels.items[at];
        int last = -1;
        EACH (step, steps_before(cx, &uses, at))
            last = MAX(last, place[*step]);
        bool moves = last >= 0 && plan->kernels.items[last]->kind == KERNEL_CALL &&
                     writes_only_outputs(cx, kernel);
        place[at] = moves ? last : at;
        PUSH(cx, places[place[at]], kernel);
    }
    plan->kernels.count = 0;
    for (int at = 0; at < count; at++)
        EACH (kernel, places[at])
            PUSH(cx, plan->kernels, *kernel);
}
