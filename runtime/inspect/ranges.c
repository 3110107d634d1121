// The ranges of integer inputs in public terms, for callers that make up inputs.
#include "passes/passes.h"
#include "runtime/instance.h"

typedef struct {
    const fxcc_instance *instance;
    fxcc_interval *ranges;
    int count;
} Request;

static void find_ranges(Context *cx, void *data) {
    const Request *request = data;
    const fxcc_instance *instance = request->instance;
    const Executable *compiled = prepared_executable(cx, instance);
    int count = fxcc_program_input_count(instance->program);
    if ((request->ranges ? request->count : 0) != count)
        fail(cx, FAIL_ARGUMENT, "the graph has %d inputs; give a range for each", count);
    Plan *plan = NEW(cx, Plan);
    begin_plan(cx, plan, instance->program, compiled->target,
               (Binding){instance->symbols, compiled->binding.alignment});
    run_passes(cx, plan, GOAL_REFERENCE, NULL);
    const Interval *found = infer_input_ranges(cx, plan);
    for (int i = 0; i < count; i++) {
        const Buffer *buffer = plan->inputs.items[i].view.buffer;
        request->ranges[i] = buffer ? (fxcc_interval){found[buffer->id].lo, found[buffer->id].hi}
                                    : (fxcc_interval){0, -1};
    }
}

fxcc_status fxcc_instance_input_ranges(const fxcc_instance *instance, fxcc_interval *ranges,
                                       int count, fxcc_error **error) {
    return api_call(find_ranges, &(Request){instance, ranges, count}, error);
}
